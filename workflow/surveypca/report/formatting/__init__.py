"""Numbers, phrases and tables as text."""
