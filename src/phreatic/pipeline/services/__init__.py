"""The processes around a run: local servers and Dask workers."""
