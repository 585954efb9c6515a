"""Turn raw tables into a cleaned wave: joins, filters, encoding, validation and the survey design."""
