"""The frozen baseline, and its file format."""
