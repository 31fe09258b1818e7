"""Reads annotated corpora and plain text, for word features and the benchmarks that use them."""
