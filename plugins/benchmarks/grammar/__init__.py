"""Tests of grammar: whether a model finds the ill-formed sentence the more surprising."""
