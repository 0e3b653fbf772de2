"""Put what the kernels found into plain words."""

import re

import numpy as np

from oddflow.core.arrays import Ints
from oddflow.core.evidence import Findings, findings
from oddflow.scorers.logs.batch import Batch
from oddflow.scorers.logs.groups import Group
from oddflow.scorers.logs.templates import Matched, printable
from oddflow.scorers.logs.tokens import PAST_TEMPLATE, VALUE
from oddflow.scorers.logs.values import (
    NEW_FOR_KEY,
    NEW_SEVERITY,
    NEW_SIBLING,
    NEW_TEMPLATE,
    ODD_NUMBER,
    RARE_TEMPLATE,
    RARE_WORD,
)
from oddflow.scorers.logs.vocabulary import ERROR, INFO, SEVERITY_NAMES, TRACE, Records
from oddflow.scorers.windows.measures import Shift
from oddflow.scorers.windows.wording import number, number_range, volume

STATUS = "status"
"""The column at fault in a failed request of an access log, whose methods have a template each."""
_KINDS = np.array(["rare", "new", "new", "new", "rare", "word", "word", "number"], object)
"""The kind of incident that each signal opens."""
_EXCEPTION = re.compile(
    rb'(?:^|Caused by: |std... F |="|\\n)([\w.$]{0,200}(?:Error|Exception|Throwable|Exit|Interrupt))\b', re.MULTILINE
)
_SENTENCE = re.compile(rb"[A-Z][a-z]+ [a-z]\w*+(?!=)")
_UNIT = re.compile(r'([^\W\d]+)"?$')
_QUOTED_BYTES = 120


def explain_content(batch: Batch, matched: Matched, signals: Records, owner: Group | None, rows: Ints) -> Findings:
    chosen = signals[rows]
    reasons = [
        _content(batch, matched, row, *signal)
        for row, signal in zip(
            rows.tolist(), chosen[["signal", "token", "variety", "count", "total"]].tolist(), strict=True
        )
    ]
    found = findings(_KINDS[chosen["signal"]], reasons, **matched.identify(rows))
    if owner and (own := chosen["signal"] == NEW_FOR_KEY).any():
        found["reason"][own] = np.array(owner.names(rows[own]), object) + ": " + found["reason"][own]
    is_failed_request = batch.lines["access"][rows] & (batch.lines["severity"][rows] >= ERROR)
    found["column"][is_failed_request & (chosen["signal"] != ODD_NUMBER)] = STATUS
    numbers = chosen["signal"] == ODD_NUMBER
    found["value"][numbers] = _sizes(batch.tokens[chosen["token"][numbers]])
    found["low"][numbers], found["high"][numbers] = chosen["count"][numbers], chosen["total"][numbers]
    return found


def explain_floods(batch: Batch, matched: Matched, floods: Records, rows: Ints) -> Findings:
    is_error = (batch.lines["severity"][rows] >= ERROR).tolist()
    figures = (floods[name][rows].round().astype(int).tolist() for name in ("count", "lines", "before", "lines_before"))
    reasons = [
        f"burst of this {'error' if error else 'line'}: {count:,} of the last {lines:,} lines "
        f"(before, {before:,} of {total:,})"
        for error, count, lines, before, total in zip(is_error, *figures, strict=True)
    ]
    return findings("burst", reasons, **matched.identify(rows))


def quoted(template: str) -> str:
    return f"`{template[:_QUOTED_BYTES]}{'…' * (len(template) > _QUOTED_BYTES)}`"


def volume_of(shift: Shift, noun: str, template: str | None) -> str:
    """Say how many lines there are, or how many of one template."""
    if template is None:
        return volume(shift, noun)
    if shift.timed:
        return volume(shift, f"{quoted(template)} {noun}")
    return f"{quoted(template)} in {volume(shift, noun)}"


def level_of(batch: Batch, shift: Shift, field: str, *, is_own: bool) -> str:
    """Say how a number's level has moved: in the unit of the shift's line, if that is one of those it is about."""
    line, scale, unit = batch.lines[shift.row], 1.0, ""
    tokens = batch.tokens[line["first_token"] : line["last_field"]]
    for token in tokens[np.isclose(_sizes(tokens), line[field]) & (tokens["scale"] > 0) & is_own][:1]:
        spelled = _UNIT.search(printable(batch.message(shift.row)[token["start"] : token["stop"]]))
        scale, unit = float(token["scale"]), f" {spelled[1]}" if spelled else ""
    usual = number_range(shift.low / scale, shift.high / scale)
    return f"{shift.measure} is about {number(shift.value / scale)}{unit} (usual {usual})"


def _sizes(tokens: Records) -> Records:
    return tokens["number"] * np.where(tokens["scale"] > 0, tokens["scale"], 1)


def _content(
    batch: Batch, matched: Matched, row: int, signal: int, token: int, variety: int, count: float, total: float
) -> str:
    if signal in (NEW_SIBLING, RARE_WORD):
        match = matched.matches[row]
        words = matched.first_words[match["family_wording" if signal == NEW_SIBLING else "wording"]].split("\n")
        position = batch.tokens["position"][token]
        usual = printable(words[position].encode(), _QUOTED_BYTES) if position < PAST_TEMPLATE else ""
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
    if signal == NEW_FOR_KEY:
        return f"new {what}{detail} (not seen in {total - 1:,.0f} of its lines)"
    if signal == NEW_SEVERITY:
        return f"first {what} for this kind of line{detail} (none in {total - 1:,.0f} lines)"
    if signal == RARE_TEMPLATE:
        return f"rare {what}{detail} (seen {count:,.0f} time{'s' * (count > 1)} in {total - 1:,.0f} lines)"
    return f"{what}{detail}" if severity != INFO else "line with a word of failure"


def _figure(number: float) -> str:
    return np.format_float_positional(number, precision=4 if abs(number) < 1e4 else 7, fractional=False, trim="-")


def _in_context(batch: Batch, row: int, index: int) -> str:
    """Return a token with the word before it or, at the start of a message, the word after."""
    first, message = int(batch.lines["first_token"][row]), batch.message(row)
    tokens, place = batch.tokens[first : batch.lines["last_field"][row]], index - first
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
