"""Reads the trees out of fitted models."""

from kinetrust.models.trees.reading import read_trees

__all__ = ["read_trees"]
