"""The GRU explorer study."""
