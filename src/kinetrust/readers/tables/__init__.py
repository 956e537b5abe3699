"""Tables of any dialect, and the roles of their columns."""
