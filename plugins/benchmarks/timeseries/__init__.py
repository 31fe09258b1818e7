"""A user's own continuous recording: one benchmark, with a module for each kind of file."""
