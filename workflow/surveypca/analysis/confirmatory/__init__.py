"""Confirmatory factor models, and tests of measurement invariance."""
