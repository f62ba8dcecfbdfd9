"""Figures and Table 1, made from the tables alone."""
