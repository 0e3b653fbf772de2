"""The most that a reader accepts. Each limit lies far above real use and keeps memory bounded."""

MAX_RECORD_BYTES = 16 << 20
MAX_COLUMNS = 10_000
MAX_NESTING = 64

# What a block aims for. Small enough to stay near the cache, large enough to hide the cost of each call.
BLOCK_BYTES = 2 << 20
BLOCK_CELLS = 500_000
REQUEST_BYTES = 8 << 20
"""What is asked of an object store at once, where each request has a long wait."""
