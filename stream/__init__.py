"""Find the odd records in data that never ends or does not fit in memory."""
