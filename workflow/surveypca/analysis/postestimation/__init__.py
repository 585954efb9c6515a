"""Analyses of the scores: regression, clustering, quantiles and supplementary variables."""
