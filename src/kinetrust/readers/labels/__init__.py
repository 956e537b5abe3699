"""Labels that come apart from the recordings."""
