"""Reads a suite into entries whose names and options are checked. It touches no data."""
