"""Where and how cells run: settings, progress, shards, Dask workers, and the preview of a run."""
