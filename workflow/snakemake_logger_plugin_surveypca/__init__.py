"""Snakemake finds a logger plugin by this package name."""

from surveypca.cli.log_handler import LogHandler

__all__ = ["LogHandler"]
