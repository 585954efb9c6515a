"""The results under other choices of analysis."""
