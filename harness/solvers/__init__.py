"""Numerics: arrays in, arrays out, no files."""
