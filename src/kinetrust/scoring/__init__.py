"""Splits, metrics and intervals, with the person as the unit."""
