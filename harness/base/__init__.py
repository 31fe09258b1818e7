"""Errors, digests, versions, safe writes and the memory budget. It imports no other package."""
