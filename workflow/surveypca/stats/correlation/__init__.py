"""Pearson, Spearman, polychoric, polyserial and FAMD correlation matrices."""
