"""Features of activity counts."""
