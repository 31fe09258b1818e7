"""Numbers from records alone: merged results, rankings, comparisons and gains."""
