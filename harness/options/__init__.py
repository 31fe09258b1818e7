"""Typed options, the base of every plugin, and the registry that finds plugins by name."""
