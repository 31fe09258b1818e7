"""The stored form of results, and the statistics that are computed from it."""
