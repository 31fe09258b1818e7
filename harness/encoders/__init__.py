"""Encoders: a readout fitted on all of a benchmark's rows, which predicts responses to new text."""
