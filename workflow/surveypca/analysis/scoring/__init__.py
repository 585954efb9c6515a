"""Respondents' scores, and the score files."""
