"""The most that a reader accepts. Each limit lies far above real use and keeps memory bounded."""

MAX_RECORD_BYTES = 16 << 20
MAX_COLUMNS = 10_000
MAX_NESTING = 64
MAX_NAME_BYTES = 4096
"""Of a JSON field, with the keys above it. Each field repeats those, so a small record could have vast names."""
MODELLED_CHARACTERS = 1 << 16
"""Of one cell. The rest only passes through."""

# What a block aims for. Small enough to stay near the cache, large enough to hide the cost of each call.
BLOCK_BYTES = 2 << 20
BLOCK_CELLS = 500_000
LOG_BLOCK_BYTES = 512 << 10
"""Any text is begun with this much, since it may be a log."""
REQUEST_BYTES = 8 << 20
"""What is asked of an object store at once, where each request has a long wait."""


def block_bytes(columns: int) -> int:
    """Each column of a block costs a few calls, so wide tables get more bytes."""
    return BLOCK_BYTES * min(1 + columns // 256, 4)


def log_block_bytes(done: int) -> int:
    """A log takes ten times its size while it is parsed, so only a long one gets full blocks."""
    return min(max(LOG_BLOCK_BYTES, done // 8), BLOCK_BYTES)
