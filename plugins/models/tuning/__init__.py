"""Tuning a language model on recordings (Schwartz, Toneva and Wehbe 2019)."""
