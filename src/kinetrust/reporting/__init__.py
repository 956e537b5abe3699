"""The offline report, and the summary and tables beside it."""
