"""From stimuli to cached activations, and from those to the rows that a metric is given."""
