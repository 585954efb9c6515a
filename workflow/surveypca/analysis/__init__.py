"""Statistical analyses of cleaned waves, returned as long-format tables.

The Snakemake rules and the Python API both call this package.
"""
