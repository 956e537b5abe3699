"""Published studies, each a short recipe over the shared path."""
