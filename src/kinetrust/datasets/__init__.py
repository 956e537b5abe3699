"""Public data sets, their downloads, and a simulated cohort."""
