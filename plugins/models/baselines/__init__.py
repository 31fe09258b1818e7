"""Models with no context or no content, for a language model to beat."""
