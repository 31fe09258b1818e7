"""What the benchmarks of continuous recordings share. docs/recordings.md describes it."""
