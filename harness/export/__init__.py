"""Activations, fits and stimuli, written as files for users to take elsewhere."""
