"""Group records, and spread a few labels over the groups."""
