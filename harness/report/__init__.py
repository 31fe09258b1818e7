"""Result files in; tables, figures and pages out. Nothing here needs a model or data."""
