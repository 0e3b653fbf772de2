"""Put what the kernels found into plain words."""

import functools
import re

import numpy as np

from oddflow.core.arrays import Ints
from oddflow.scorers.logs.batch import Batch
from oddflow.scorers.logs.novelty import NEW_SEVERITY, NEW_SIBLING, NEW_TEMPLATE, ODD_NUMBER, RARE_TEMPLATE, RARE_WORD
from oddflow.scorers.logs.rates import ERRORS, SILENCE, TEMPLATE_BURST, WARNINGS
from oddflow.scorers.logs.templates import Matched, printable
from oddflow.scorers.logs.tokens import VALUE
from oddflow.scorers.logs.vocabulary import INFO, SEVERITY_NAMES, TRACE, Records

_EXCEPTION = re.compile(
    rb'(?:^|Caused by: |std... F |="|\\n)([\w.$]{0,200}(?:Error|Exception|Throwable|Exit|Interrupt))\b', re.MULTILINE
)
_SENTENCE = re.compile(rb"[A-Z][a-z]+ [a-z]\w*+(?!=)")
_UNIT = re.compile(r'([^\W\d]+)"?$')
_BURSTS = {WARNINGS: "warnings and failures", ERRORS: "errors", TEMPLATE_BURST: "this line"}
_QUOTED_BYTES = 120


def explain_content(batch: Batch, matched: Matched, findings: Records, rows: Ints) -> list[str]:
    return [_content(batch, matched, row, *findings[row].item()[1:]) for row in rows.tolist()]


def explain_pace(matched: Matched, paces: Records, rows: Ints) -> list[str]:
    """Round the figures, so that the lines of one burst share a few reasons."""
    paces = paces.take(rows)
    timed = (paces["seconds"] > 0) & (paces["usual_seconds"] > 0)
    by_time = paces["usual_seconds"] / np.where(timed, paces["seconds"], 1)
    by_share = paces["usual_lines"] / np.maximum(paces["lines"], 1)
    ratios = np.maximum(paces["count"] * np.where(timed, by_time, by_share), 2)
    magnitudes = 10 ** np.floor(np.log10(ratios))
    rounded = np.where(paces["usual_lines"] > 0, np.round(ratios / magnitudes) * magnitudes, 0)
    return [
        _silence(matched, paces[index]) if burst[0] == SILENCE else _burst(*burst)
        for index, burst in enumerate(zip(paces["signal"].tolist(), rounded.tolist(), timed.tolist(), strict=True))
    ]


def _silence(matched: Matched, pace: Records) -> str:
    if pace["usual_seconds"] > 0:
        gaps = f"for {_span(pace['seconds'])} (usually every {_span(pace['usual_seconds'])})"
    else:
        gaps = f"in {pace['lines']:,.0f} lines (usually 1 in {pace['usual_lines']:,.0f})"
    return f"stopped: no `{matched.wordings[pace['wording']]}` {gaps}"


@functools.lru_cache(256)
def _burst(signal: int, ratio: float, timed: bool) -> str:
    if not ratio:
        return f"burst of {_BURSTS[signal]}: there were none before"
    return f"burst of {_BURSTS[signal]}: about {ratio:,.0f} times the usual {'rate' if timed else 'share of the lines'}"


def _span(seconds: float) -> str:
    unit, size = next(
        pair for pair in (("h", 3600), ("min", 60), ("s", 1), ("ms", 1e-3)) if seconds >= 2 * pair[1] or pair[1] < 1
    )
    return f"{seconds / size:.0f} {unit}"


def _content(
    batch: Batch, matched: Matched, row: int, signal: int, token: int, variety: int, count: float, total: float
) -> str:
    if signal in (NEW_SIBLING, RARE_WORD):
        match = matched.matches[row]
        words = matched.first_words[match["family_wording" if signal == NEW_SIBLING else "wording"]].split("\n")
        usual = printable(words[batch.tokens["position"][token]].encode(), _QUOTED_BYTES)
        if not (usual and count):
            return f"{_in_context(batch, row, token)} (not seen there in {total:,.0f} such lines)"
        others = f", and {variety - 1} other value{'s' * (variety > 2)}" if variety > 1 else ""
        share = (
            f"in {count:,.0f} of {total:,.0f} lines" if usual[-1].isdigit() else f"{count:,.0f} of {total:,.0f} times"
        )
        return f"{_in_context(batch, row, token)} (was {usual} {share}{others})"
    if signal == ODD_NUMBER:
        scale = float(batch.tokens["scale"][token]) or 1.0
        least, most = _figure(count / scale), _figure(total / scale)
        usual = f"was always {least}" if least == most else f"usual {least} to {most}"
        found = _in_context(batch, row, token)
        unit = _UNIT.search(found) if batch.tokens["scale"][token] and 0 < count < scale else None
        return f"{found} ({usual}{f' {unit[1]}' if unit else ''})"

    severity = int(batch.lines["severity"][row])
    what = "kind of line" if severity == INFO else SEVERITY_NAMES[severity]
    exception = _EXCEPTION.findall(batch.message(row)[:65536]) if severity == TRACE else None
    detail = f": {printable(exception[-1], _QUOTED_BYTES)}" if exception else ""
    if signal == NEW_TEMPLATE:
        return f"new {what}{detail} (not seen in {total - 1:,.0f} lines)"
    if signal == NEW_SEVERITY:
        return f"first {what} for this kind of line{detail} (none in {total - 1:,.0f} lines)"
    if signal == RARE_TEMPLATE:
        return f"rare {what}{detail} (seen {count:,.0f} time{'s' * (count > 1)} in {total - 1:,.0f} lines)"
    return f"{what}{detail}" if severity != INFO else "line with a word of failure"


def _figure(number: float) -> str:
    return np.format_float_positional(number, precision=4 if abs(number) < 1e4 else 7, fractional=False, trim="-")


def _in_context(batch: Batch, row: int, index: int) -> str:
    """Return a token with the word before it or, at the start of a message, the word after."""
    tokens, message = batch.tokens_of(row), batch.message(row)
    place = index - int(batch.lines["first_token"][row])
    start, stop = int(tokens["start"][place]), int(tokens["stop"][place])
    if batch.lines["access"][row] and place and message[start - 1] == ord(" ") and message[start:stop][:1].isdigit():
        after_status = tokens["kind"][place - 1] == VALUE and tokens["stop"][place - 1] == start - 1
        name = "status" if tokens["kind"][place] == VALUE else "bytes" if after_status else "latency"
        return f"{name}={printable(message[start:stop])}"
    if _SENTENCE.match(message, start):
        stop = tokens["stop"][min(place + 1, len(tokens) - 1)]
    elif place and tokens["kind"][place - 1] > VALUE:
        short = place > 1 and tokens["stop"][place - 1] - tokens["start"][place - 1] <= 2  # As in "total of 12".
        short = short and tokens["kind"][place - 2] > VALUE
        start = tokens["start"][place - 1 - short]
    elif place + 1 < len(tokens) and tokens["kind"][place + 1] > VALUE:
        stop = tokens["stop"][place + 1]
    text = printable(message[start:stop], _QUOTED_BYTES)
    return text + '"' * (text.count('"') % 2)
