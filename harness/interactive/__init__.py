"""Scores from Python with no files: once in a notebook, or at each step of a training loop."""
