"""Linear models, whose folds are solved from sums."""
