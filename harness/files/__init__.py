"""Reads users' tables, and downloads datasets by their pinned hashes."""
