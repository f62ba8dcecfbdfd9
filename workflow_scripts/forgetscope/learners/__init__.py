"""Continual learners, each of which trains a stack of models at once."""
