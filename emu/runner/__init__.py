"""Runs variants and seeds on the engines: in this process, in worker processes, or on a Dask cluster."""
