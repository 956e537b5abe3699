"""From raw samples to windows: clocks, units, resampling and quality checks."""
