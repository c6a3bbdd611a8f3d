"""Runs variants and seeds on the engines: in this process, on a pool of workers, or on Dask."""
