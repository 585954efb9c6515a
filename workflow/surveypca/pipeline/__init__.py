"""The Python behind the Snakemake rules: cache keys, the worker pool and publishing.

Rules write only to the cache, under a key that hashes everything their result depends on, so a missing file is
the only reason to run a job. `publishing` alone copies results to the documented paths, or removes them.
"""
