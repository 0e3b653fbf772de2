"""Bytes to columns and back, for each format."""
