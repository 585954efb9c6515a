"""Differential item functioning (DIF) across waves and groups."""
