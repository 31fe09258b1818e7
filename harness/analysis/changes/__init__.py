"""Where in the brain, and on which words, two models differ; see docs/results.md."""
