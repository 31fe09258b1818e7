"""The report's text: HTML pages, Markdown, LaTeX and the methods paragraph."""
