"""The solution of one wave, with its intervals, reliability and diagnostics."""
