"""Descriptive statistics, and the checks of whether the data suit PCA."""
