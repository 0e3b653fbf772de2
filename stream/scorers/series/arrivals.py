"""Follow when each key reports: its usual pace, its late records, and its falling silent.

Silence is measured on a clock that each key moves on by its own steps, and never by much more than a usual step. So
neither a wrong timestamp, nor a device in another time zone, nor an outage of the whole feed makes keys look silent.
"""

import math

import numpy as np

from oddflow.core.jit import helper, kernel
from oddflow.core.settings.series import SeriesSettings, span_seconds
from oddflow.features.timestamps import SECOND
from oddflow.scorers.series import tuning
from oddflow.state.records import Record, Records, layout

_NO_TIME = -(2**63)
_LATE_RUN = 3  # After this many late records in a row, it is the key's clock that has been set back.
_LEAST_RECORDS = 12
_MEMORY = 200
_CHECKS_PER_RECORD = 4

MINUTE = 60 * SECOND

KEY = layout(
    hash="u8", record="i8", time="i8", clock="f8", deadline="f8",
    step="f4", wait="f4", wait_spread="f4", longest_wait="f4", count="i4", late="i2", frozen="?",
)  # fmt: skip
FEED = layout(records="i8", clock="f8", cursor="i8", slots="i8")
TIMING = layout(
    direction="i8",  # -1 if the newest records come first, and 0 if there are no times.
    hold_records="i8", hold_time="f8", silent_time="f8",  # As set; 0 where they are not.
)  # fmt: skip
SILENCE = layout(row="i8", slot="i8", since="i8", usual="f8")


def timing_of(settings: SeriesSettings, direction: int) -> Records:
    hold, silent_time = settings.accept_after, span_seconds(settings.silent_after) * SECOND * abs(direction)
    records = hold if isinstance(hold, int) and hold != SeriesSettings().accept_after else 0
    return np.array([(direction, records, span_seconds(hold) * SECOND, silent_time)], TIMING)


@kernel
def follow_arrivals(arrivals: Records, keys: Records, feeds: Records, timings: Records, silences: Records) -> int:
    """Complete `arrivals`, which have their slots and times. Return how many `silences` were filled in."""
    feed, timing, found = feeds[0], timings[0], 0
    for row in range(len(arrivals)):
        arrival = arrivals[row]
        key = keys[arrival.slot]
        feed.records += 1
        feed.slots = max(feed.slots, arrival.slot + 1)
        arrival.pace, arrival.learns = 1.0, not key.frozen
        if not timing.direction:
            feed.clock += 1
        elif arrival.time != _NO_TIME:
            _step(arrival, key, feed, timing.direction)
        step = key.step or float(MINUTE)
        arrival.step = step / MINUTE
        if timing.hold_records or timing.hold_time:
            arrival.longest_hold = arrival.brief_hold = timing.hold_records or min(
                max(timing.hold_time / step, 1.0), 2.0**28
            )
        else:
            arrival.brief_hold = min(max(tuning.BRIEF_MINUTES / arrival.step, tuning.BRIEF), tuning.LONGEST_HOLD)
            arrival.longest_hold = min(max(tuning.LONGEST_MINUTES / arrival.step, tuning.BRIEF), tuning.LONGEST_HOLD)
        _expect(key, feed, timing)

        for _ in range(min(_CHECKS_PER_RECORD, feed.slots - 1)):
            feed.cursor = feed.cursor + 1 if feed.cursor + 1 < feed.slots else 0
            other = keys[feed.cursor]
            if not 0 < other.deadline < feed.clock:
                continue
            # In a file that is sorted by key, the next key starts again from an earlier time.
            elapsed = timing.direction * (float(arrival.time) - float(other.time))
            if not timing.direction or (arrival.time != _NO_TIME and elapsed > other.deadline - other.clock):
                silence = silences[found]
                silence.row, silence.slot, silence.usual = row, feed.cursor, other.wait
                silence.since = other.time if timing.direction else _NO_TIME
                other.deadline, found = 0.0, found + 1
    return found


@helper
def _step(arrival: Record, key: Record, feed: Record, direction: int) -> None:
    if key.record == 0:
        key.time = arrival.time
        return
    step = float(direction * (arrival.time - key.time))
    if step < 0:
        key.late += 1
        if key.late < _LATE_RUN:
            arrival.pace = -1.0
            return
        arrival.pace = math.inf
    elif step == 0:
        arrival.pace = 0.0
    else:
        key.step = key.step or step
        arrival.pace = step / key.step
        step = min(step, 3 * key.step)
        feed.clock = max(feed.clock, key.clock + step)
        key.step += (step - key.step) / min(key.count + 1, 32)
    key.time, key.late = arrival.time, 0


@helper
def _expect(key: Record, feed: Record, timing: Record) -> None:
    """Learn how long the key keeps others waiting, and set the time by which it is due again."""
    wait = feed.clock - key.clock
    if key.record and wait > 0 and not key.frozen:
        key.count = min(key.count + 1, _MEMORY)
        if key.count > _LEAST_RECORDS:  # One outage must not hide the next, but pauses that recur become usual.
            key.longest_wait = max(key.longest_wait * 0.9999, min(wait, 4 * max(key.longest_wait, 5 * key.wait)))
            wait = min(wait, 10 * key.wait)
        key.wait += (wait - key.wait) / key.count
        key.wait_spread += (abs(wait - key.wait) - key.wait_spread) / key.count
    key.record, key.clock, key.deadline = feed.records, feed.clock, 0.0
    if timing.silent_time:
        key.deadline = feed.clock + timing.silent_time
    elif key.count >= _LEAST_RECORDS and (timing.direction or key.wait > 1.2):
        patience = 6 * key.wait + 14 * key.wait_spread * (1 + 30 / key.count)
        key.deadline = feed.clock + max(patience, 1.5 * key.longest_wait)
