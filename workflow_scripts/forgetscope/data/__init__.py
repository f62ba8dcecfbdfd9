"""Datasets: finding them, reading them, and pairing their classes into tasks."""
