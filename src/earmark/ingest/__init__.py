"""Getting recordings into an archive: planning a run, workers, Dask and repair."""
