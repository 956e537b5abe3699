"""What is predicted, and how it is scored: metrics, intervals and calibration."""
