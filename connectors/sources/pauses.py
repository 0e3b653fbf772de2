"""What it means that a followed file or pipe has brought nothing for a while."""

from oddflow.connectors.sources.source import Then

QUIET_SECONDS = 0.1
"""How long a feed must rest before its last record counts as having no further lines."""
IDLE_SECONDS = 3.0
"""How long it must rest before an unfinished line counts as all that its writer will say."""
_BUFFER_BYTES = 4096


def pause_after(latest: Then, seconds: float, last_size: int) -> Then | None:
    """The news, if any, of a feed whose `latest` chunk ended so, and whose last read had this size."""
    if latest == "more" and seconds >= QUIET_SECONDS:
        return "quiet"
    is_full_buffer = last_size % _BUFFER_BYTES == 0  # The rest of its line is in the next one.
    return "idle" if latest == "quiet" and seconds >= IDLE_SECONDS and not is_full_buffer else None
