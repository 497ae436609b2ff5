"""Pools of workers that run tasks in local processes or on a Dask cluster."""
