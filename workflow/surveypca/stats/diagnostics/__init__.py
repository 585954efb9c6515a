"""Sampling adequacy, linearity, model fit, reliability, invariance and stability."""
