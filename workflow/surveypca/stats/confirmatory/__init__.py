"""Confirmatory factor analysis and measurement invariance, for one group or many."""
