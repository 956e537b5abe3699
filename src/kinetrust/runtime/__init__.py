"""Errors, threads, clusters, temporary files, progress and extras."""
