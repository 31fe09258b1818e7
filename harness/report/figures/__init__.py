"""The report's figures, drawn from results with matplotlib."""
