"""Features of sensor signals."""
