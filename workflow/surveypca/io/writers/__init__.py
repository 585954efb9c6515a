"""Writers of score files and tables."""
