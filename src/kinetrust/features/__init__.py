"""Features of windows, written against the Array API standard."""
