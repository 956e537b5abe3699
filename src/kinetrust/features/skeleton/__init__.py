"""Features of skeletons."""
