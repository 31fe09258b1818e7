"""Models whose activations come from elsewhere: files of arrays, or another process."""
