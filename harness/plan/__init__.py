"""Turns a suite into cells, gives each its key, and finds bad input before any long work."""
