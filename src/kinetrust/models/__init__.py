"""Estimators, and the names that choose them."""
