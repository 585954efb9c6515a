"""Score means by wave and group, and their differences."""
