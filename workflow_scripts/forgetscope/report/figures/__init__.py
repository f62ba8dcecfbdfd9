"""Figures, made from the tables alone. config/figures.py lists them."""
