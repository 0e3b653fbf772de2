"""What bytes and common English words mean in any log, as tables that the kernels index."""

from collections.abc import Callable
from itertools import count
from typing import Any, cast

import numpy as np

from oddflow.core.secrets import SCHEME_WORDS, SECRET_WORDS

type Records = Any
"""A structured array. Kernels read its fields as attributes, which no type checker follows."""

wide = cast(Callable[[Any], int], np.int64)
"""numba compiles a helper again for each constant or narrower integer that it is given, so kernels widen them."""

INFO, REFUSED, WARNING, ERROR, TRACE, FATAL = range(6)
"""Severities. `REFUSED` is a 4xx status, and `TRACE` a record with a stack trace."""
SEVERITIES = 6
UNSTATED = -1
SEVERITY_NAMES = ("ordinary line", "4xx status", "warning", "error", "stack trace", "fatal error")

# The classes of a byte, as bits.
BLANK, BREAK, DIGIT, LOWER, UPPER, NOT_HEX, DOT, PATH, COLON, EQUALS, BRACKET, NEWLINE = (1 << n for n in range(12))
PIPE, QUOTE, QUERY, UNSPACED, NOT_LOWER = (1 << n for n in range(12, 17))
"""`UNSPACED` begins a character of Chinese or Japanese, which put no spaces around numbers."""
LETTER = LOWER | UPPER

# The roles of a word, as bits.
LEVEL, ALARMING, CALENDAR, UNIT, BOOLEAN, STREAM, METHOD, AUTHENTICATION = (1 << n for n in range(8))
# A cue tells what the next token is. After a bare cue, a secret follows with no = or : between.
NAME_CUE, ID_CUE, STATUS_CUE, LEVEL_CUE, MESSAGE_CUE, TIME_CUE, SECRET_CUE, BARE_CUE = (1 << n for n in range(8, 16))
DURATION = 1 << 16
"""A unit of time, or a word before a time taken."""
GRAVE = 1 << 17
"""A word that tells of something that broke, where "error" or "failed" may be said of a mere bad request."""

MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec"
LEVELS = {
    INFO: "v d i trace trc debug dbg verbose fine finer finest info inf information notice note log",
    WARNING: "w warn wrn warning",
    ERROR: "e err error severe",
    FATAL: "f ftl fatal crit critical alert emerg emergency panic failure",
}
ALARMING_WORDS = """
    abort aborted aborting abnormal abnormally broken cannot corrupt corrupted crash crashed critical deadlock
    denied died error errors exception exhausted fail failed failing fails failure failures fatal fault forbidden
    killed lost oom overflow panic refused rejected segfault severed terminated timed traceback unable
    unauthorized unavailable unexpected unhandled unhealthy unreachable"""
_ROLES = {
    ALARMING: ALARMING_WORDS,
    GRAVE: """
        broken corrupt corrupted crash crashed deadlock died exhausted killed lost oom panic refused reset segfault
        severed terminated timed timeout unavailable unreachable""",
    CALENDAR: f"""
        {MONTHS} january february march april june july august september october november december
        mon tue wed thu fri sat sun monday tuesday wednesday thursday friday saturday sunday
        am pm utc gmt bst cet cest eet eest est edt cst cdt mst mdt pst pdt""",
    BOOLEAN: "true false yes no on off up down ok null none",
    STREAM: "stdout stderr",
    METHOD: "get head post put patch delete options",
    NAME_CUE: "for from by on user username host named of",
    ID_CUE: """
        id pid ppid tid uid gid euid uuid guid port process thread worker job task request req session order
        user client customer account trace span hash sha commit token ip addr address host hostname rhost
        line seq offset version child parent conn connection fd inode txid xid build""",
    STATUS_CUE: "status code statuscode resp rc errno",
    LEVEL_CUE: "level lvl severity",
    MESSAGE_CUE: "msg message event",
    TIME_CUE: "time ts timestamp t",
    SECRET_CUE: SECRET_WORDS,
    DURATION: "took latency duration elapsed time rt ns us µs ms millis s sec secs second seconds min minute minutes",
    BARE_CUE: "bearer",
    AUTHENTICATION: SCHEME_WORDS,
}
# Times are compared in milliseconds and sizes in bytes, so that 900ms and 1.2s are neighbours.
_UNITS = {
    1e-6: "ns",
    1e-3: "us µs",
    1.0: "ms millis b byte bytes",
    1e3: "s sec secs second seconds kb kib",
    6e4: "min minute minutes",
    1e6: "mb mib",
    1e9: "gb gib",
    1e12: "tb tib",
}


def word_key(word: str) -> int:
    """Pack a word's last seven bytes, as the kernels do. Setting bit 5 folds the case of letters."""
    return int.from_bytes(bytes(byte | 32 for byte in word.encode()[-7:]))


def _word_table() -> Records:
    meanings: list[tuple[int, float, str]] = [(LEVEL, level, words) for level, words in LEVELS.items()]
    meanings += [(UNIT, scale, words) for scale, words in _UNITS.items()]
    keys = {word_key(word) for text in [*_ROLES.values(), *(words for *_, words in meanings)] for word in text.split()}
    size = next(size for size in count(8191) if len({key % size for key in keys}) == len(keys))
    table = np.zeros(size, np.dtype([("key", "i8"), ("roles", "i4"), ("length", "i4"), ("amount", "f4")], align=True))
    for role, amount, words in [(role, 0, words) for role, words in _ROLES.items()] + meanings:
        for word in words.split():
            key = word_key(word)
            table[key % size] = key, table["roles"][key % size] | role, len(word), amount
    table["amount"][[word_key(month) % size for month in MONTHS.split()]] = range(1, 13)
    return table


def _byte_table() -> Records:
    table = np.zeros(256, np.int32)
    table[:33] = table[127] = BLANK | BREAK
    table[128:] = LOWER | NOT_HEX
    members = {
        BREAK: b"=,;()[]{}<>\"'`|:",
        DIGIT: b"0123456789",
        LOWER: range(ord("a"), ord("z") + 1),
        UPPER: range(ord("A"), ord("Z") + 1),
        NOT_HEX: b"ghijklmnopqrstuvwxyzGHIJKLMNOPQRSTUVWXYZ_",
        DOT: b".",
        PATH: b"/\\@",
        COLON: b":",
        EQUALS: b"=",
        BRACKET: b"[",
        NEWLINE: b"\n",
        PIPE: b"|",
        QUOTE: b"\"'",
        QUERY: b"?",
        UNSPACED: [*range(0xE3, 0xEA), 0xEF],
    }
    for bit, members_of_class in members.items():
        table[list(members_of_class)] |= bit
    table[table & LOWER == 0] |= NOT_LOWER
    return table


WORDS = _word_table()
"""Indexed by a word's key modulo the length, which is chosen so that no two words collide.
`amount` is a level's severity, a unit's scale or a month's number."""
BYTE_CLASSES = _byte_table()
