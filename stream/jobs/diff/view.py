"""The entries as a short table for a person to read."""

from collections.abc import Sequence

from oddflow.connectors.sinks.terminal import printable
from oddflow.jobs.diff.entries import Entry
from oddflow.results.report.page import shortened

_INDENT = " " * 18
_LONGEST_LINE = 400


def as_text(entries: Sequence[Entry], threshold: float, most: int | None, *, colour: bool) -> str:
    def painted(text: str, style: str) -> str:
        return f"\x1b[{style}m{text}\x1b[0m" if colour else text

    lines = [painted("  score  change   what", "2")] if entries else []
    for entry in entries[:most]:
        score = painted(f"! {entry.score:5.2f}", "1;31") if entry.score >= threshold else f"  {entry.score:5.2f}"
        place = f"{'old ' * (entry.change in ('gone', 'fewer'))}line {entry.line}: " * bool(entry.line)
        lines.append(f"{score}  {entry.change:<7}  {place}{painted(printable(entry.reason), '1')}")
        if entry.log_line:
            lines.append(_INDENT + shortened(printable(entry.log_line.strip().expandtabs(4)), _LONGEST_LINE))
    if most and len(entries) > most:
        lines.append(f"… and {len(entries) - most:,} more; --top {len(entries)} shows all")
    return "".join(f"{line}\n" for line in lines)
