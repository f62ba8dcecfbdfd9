"""Datasets: finding them and reading them."""
