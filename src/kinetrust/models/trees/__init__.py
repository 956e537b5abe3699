"""Trees in flat arrays, and the forest that grows them."""
