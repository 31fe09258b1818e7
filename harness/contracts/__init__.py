"""The base classes of plugins, and what passes between them and the scoring loop."""
