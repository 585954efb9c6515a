"""Figures, text and tables built from finished results. This package computes no statistics."""
