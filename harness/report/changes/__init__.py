"""The figures and the page of a comparison by voxel and example."""
