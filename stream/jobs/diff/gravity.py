"""How gravely a log line speaks, and which of its words are its own."""

import re
from enum import IntEnum

from oddflow.scorers.logs.vocabulary import ALARMING_WORDS, ERROR, INFO


class Gravity(IntEnum):
    PROGRESS = -1
    ORDINARY = 0
    WARNING = 1
    FAILURE = 2


_FAILED = r"(?:fail(?:ed|ing|ures?)|errors?|errored)"
_EXIT = r"(?:exit(?:ed)?(?: with)?(?:[ _]?(?:code|status|value))?|return(?:ed)?[ _]?(?:code|status)|\brc|errno)"
BAD_OUTCOME = rf"(?i)(?:{_EXIT}[:= ]+|\b{_FAILED}(?:: *|=))-?[1-9]|\b[1-9]\d* {_FAILED}\b"
"""An exit code or a count of failures that is not 0. It is RE2 as well."""

_BAD_OUTCOME = re.compile(BAD_OUTCOME)
_NONE_FAILED = re.compile(
    rf"(?i)\b(?:0|no|without) (?:\w+ )?(?:{_FAILED}|warnings?)\b|\b(?:{_FAILED}|warnings?)[:= ]+0\b"
)
_PATH_OR_FLAG = re.compile(r"(?<!\S)(?:[^\s/\\]*[/\\]\S*|--?[A-Za-z]\S*)")
_FAILURE = re.compile(
    rf"(?i:(?<![\w.-])(?:{'|'.join(ALARMING_WORDS.split())}|err|errored|panicked|timeout|invalid|undefined|unresolved"
    r"|cancell?ed|mismatch|conflict|violations?|not (?:found|ok|permitted)|no (?:such|space)|could ?n[o']t|can't"
    r"|out of memory|went wrong|segmentation)(?![\w=-]|\.\w))|\w(?:Error|Exception)\b(?![.(])|[✗✘✕✖❌]"
)
_ERROR_LABEL = re.compile(
    r"^\W*(?:\S+ )?\W*(?:ERR(?:OR)?|FATAL|FAIL(?:ED|URE)?)\b"
    r"|(?i:(?:^\W*|: |\[)(?:error|fatal|panic)(?: ?\[?[a-z]*\d+\]?)?[:\]])"
    r"|\w(?:Error|Exception): "
)
_PLACE = re.compile(r"\w\.\w+[:(]\[?\d")
_ADVICE = re.compile(
    r"(?i)\b(?:for more (?:info|details)|re-?run|run with|you can|to see|see also|please|hint:"
    r"|traceback \(|above exception)"
)
_VERDICTS = "a an as the with has was of in and build job step task process command run tests finished completed done"
_OF_A_VERDICT = {*_VERDICTS.split(), "exit", "exited", "code", "status", "marked", "info"}
_TELLING_WORDS = 6
_OPENING = 60
_WARNING = re.compile(r"(?i)(?<![\w.-])(?:warn(?:ing)?s?|deprecated)(?![\w=-])")
_FRAME = re.compile(r'^\s*(?:at \S+ ?\(|at \S+:\d|File ".*", line \d)')
_PROGRESS = re.compile(
    r"(?i)^\W*(?:(?:info|debug)\W+)?(?:download(?:ing|ed)?\b|progress\b|(?:get|hit|ign):\d)"
    r"|\bdownload(?:ing|ed):? (?:from \S+ )?https?:"
    r"|\d ?% *(?:[|\[(]|done|completed?)|^\W*\d+(?:\.\d+)? ?%"
    r"|\d ?[kmg]i?b/s|\d/[\d.]+ ?[kmg]i?b\b|[█━▏▉]{2}|\[[=#]*[=#>] *[-. ]*\]|^[\W\d_]*$"
    r"|^(?:[0-9a-f]{12}: )?"
    r"(?:pulling fs layer|waiting|verifying checksum|download complete|extracting|pull complete)\W*$"
)
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_STAMP = re.compile(
    r"\d{4}[-/]\d\d[-/]\d\d[T ]?|\d\d?[./]\d\d?[./]\d{4}"
    r"|\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[AP]M|Z| ?[+-]\d\d:?\d\d)?(?: [A-Z]{3,4})?(?: \d{4})?"
    r"|(?i:\b(?:\d\d? )?(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.? +\d+,?(?: \d{4})?"
    r"|\b(?:mon|tue|wed|thu|fri|sat|sun)\b)"
)
_WORD = re.compile(r"""[^\s=,;:()\[\]{}<>"'|]+""")


def words_of(line: str) -> list[str]:
    """Without colours, dates and times."""
    return [word.rstrip(".") for word in _WORD.findall(_plain(line)) if any(map(str.isalnum, word))]


def gravity_of(line: str, severity: int, is_alarming: bool) -> Gravity:
    """`severity` and `is_alarming` are the parser's, which takes "0 errors" for a warning."""
    text = _plain(line)
    if _FRAME.match(text):
        return Gravity.ORDINARY
    said = _NONE_FAILED.sub("", _PATH_OR_FLAG.sub("", text))
    has_failed = _BAD_OUTCOME.search(text) or _ERROR_LABEL.search(said)
    if _PROGRESS.search(text) and not (has_failed or _FAILURE.search(said) or _WARNING.search(said)):
        return Gravity.PROGRESS  # Whatever its severity: "500 kB/s" after an address passes for a status.
    if severity >= ERROR or has_failed:
        return Gravity.FAILURE
    if _WARNING.search(said) or (severity > INFO and not is_alarming):
        return Gravity.WARNING
    is_foreign_failure = is_alarming and said == text and not text.isascii()
    return Gravity.FAILURE if _FAILURE.search(said) or is_foreign_failure else Gravity.ORDINARY


def telling(line: str, severity: int) -> float:
    """Return how much a line of failure tells of its cause, from 0 to 3.

    A verdict such as "BUILD FAILED" tells nothing, and neither does advice. The most is told by a line that is marked
    as an error and goes on to say at some length what failed.
    """
    text = _plain(line)
    own = {word for word in map(str.lower, words_of(_FAILURE.sub("", text))) if not word.isdigit()} - _OF_A_VERDICT
    if len(own) < 2 or _ADVICE.search(text, 0, _OPENING):
        return 0
    is_marked = severity >= ERROR or _ERROR_LABEL.search(text) is not None
    says_what = len(_FAILURE.findall(text)) > is_marked or _PLACE.search(text) is not None
    return 1 + 0.75 * is_marked + 0.75 * says_what + 0.5 * min(len(own) / _TELLING_WORDS, 1)


def _plain(line: str) -> str:
    return _STAMP.sub("", _COLOUR_CODE.sub("", line[:1000])).strip()
