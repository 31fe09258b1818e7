"""Shows the analysis as tables, figures and pages. Nothing here needs a model or data."""
