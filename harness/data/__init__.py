"""What a benchmark gives: stimuli, targets, folds and a protocol, joined in a task."""
