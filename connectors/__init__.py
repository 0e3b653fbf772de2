"""Bytes to blocks of records and back. Nothing here knows a detector."""
