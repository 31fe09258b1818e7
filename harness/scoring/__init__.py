"""From features and targets to scores: the loop over layers and folds, and its summary."""
