"""Extraction, rotation, retention and scoring of components and factors."""
