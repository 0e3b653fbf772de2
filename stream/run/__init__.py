"""The one loop, and what selects records for output."""
