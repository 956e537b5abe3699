"""Channels, layouts, recordings, windows and findings."""
