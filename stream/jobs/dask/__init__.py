"""Fit and score on a Dask cluster."""
