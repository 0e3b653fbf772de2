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
PATH_OR_FLAG = re.compile(r"(?<!\S)(?:[^\s/\\]*[/\\]\S*|--?[A-Za-z]\S*)")
FAILURE_WORD = re.compile(
    rf"(?i:(?<![\w.-])(?:{'|'.join(ALARMING_WORDS.split())}|err|errored|panicked|timeout|invalid|undefined|unresolved"
    r"|cancell?ed|mismatch|conflict|violations?|not (?:found|ok|permitted)|no (?:such|space)|could ?n[o']t|can't"
    r"|unbound|out of memory|went wrong|segmentation)(?![\w=-]|\.\w))|\w(?:Error|Exception)\b(?![.(])|[✗✘✕✖❌]"
)
ERROR_LABEL = re.compile(
    r"^\W*(?:\S+ )?\W*(?:ERR(?:OR)?|FATAL|FAIL(?:ED|URE)?)\b"
    r"|(?i:(?:^\W*|: |\[)(?:error|fatal|panic|failure/error)(?: ?\[?[a-z]*\d+\]?)?[:\]])"
    r"|\w(?:Error|Exception): |^[\d: ]*error  "
)
_WARNING = re.compile(r"(?i)(?<![\w.-])(?:warn(?:ing)?s?|deprecated)(?![\w=-])")
_QUOTED = re.compile(
    r'^(?:at (?:async )?\S+(?: ?\(|:\d)|File ".*", line \d|/\S+:\d+ \+0x|\d+: +\w+::)'  # A frame of a stack trace.
    r"|^>? *\d+ +\||^(?:raise|throw|except|catch|with|if|def|return|import)\b.*(?:[:;{]|\))$|\) throws "  # Source code.
    r"|^(?:[✓✔√]|ok \d|(?:--- )?PASS\b|=== RUN)|\bPASSED\b|\.\.\. ok$"  # The name of a test that passed.
    r"|HEAD is now at|^Commit message:|^(?i:fix(?:e[sd])?\b)"  # The title of a commit.
)
_PROGRESS = re.compile(
    r"(?i)^\W*(?:(?:info|debug)\W+)?(?:download(?:ing|ed)?\b|progress\b|(?:get|hit|ign):\d)"
    r"|\bdownload(?:ing|ed):? (?:from \S+ )?https?:"
    r"|\d ?% *(?:[|\[(]|done|completed?)|^\W*\d+(?:\.\d+)? ?%"
    r"|\d ?[kmg]i?b/s|\d/[\d.]+ ?[kmg]i?b\b|[█━▏▉]{2}|\[[=#]*[=#>] *[-. ]*\]|^[\W\d_]*$"
    r"|^(?:[0-9a-f]{12}: )?"
    r"(?:pulling fs layer|waiting|verifying checksum|download complete|extracting|pull complete)\W*$"
)
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_JOB_AND_STEP = re.compile(r"^[^\t]*\t[^\t]*\t\ufeff?(?=\d{4}-)")  # As `gh run view --log` writes them.
_STAMP = re.compile(
    r"\d{4}[-/]\d\d[-/]\d\d[T ]?|\d\d?[./]\d\d?[./]\d{4}"
    r"|\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[AP]M|Z| ?[+-]\d\d:?\d\d)?"
    r"(?: (?:UTC|GMT|[A-Z][SD]T|[CEW]ES?T)\b)?(?: \d{4})?"
    r"|(?i:\b(?:\d\d? )?(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.? +\d+,?(?: \d{4})?"
    r"|\b(?:mon|tue|wed|thu|fri|sat|sun)\b)"
)
_WORD = re.compile(r"""[^\s=,;:()\[\]{}<>"'|]+""")


def words_of(line: str) -> list[str]:
    """Without colours, dates and times."""
    return [word.rstrip(".") for word in _WORD.findall(plain(line)) if any(map(str.isalnum, word))]


def gravity_of(line: str, severity: int, is_alarming: bool) -> Gravity:
    """`severity` and `is_alarming` are the parser's, which takes "0 errors" for a warning."""
    text = plain(line)
    if is_quoted(text):
        return Gravity.ORDINARY
    said = _NONE_FAILED.sub("", PATH_OR_FLAG.sub("", text))
    has_failed = _BAD_OUTCOME.search(text) or ERROR_LABEL.search(said)
    if _PROGRESS.search(text) and not (has_failed or FAILURE_WORD.search(said) or _WARNING.search(said)):
        return Gravity.PROGRESS  # Whatever its severity: "500 kB/s" after an address passes for a status.
    if severity >= ERROR or has_failed:
        return Gravity.FAILURE
    if _WARNING.search(said) or (severity > INFO and not is_alarming):
        return Gravity.WARNING
    is_foreign_failure = is_alarming and said == text and not text.isascii()
    return Gravity.FAILURE if FAILURE_WORD.search(said) or is_foreign_failure else Gravity.ORDINARY


def is_quoted(text: str) -> bool:
    """Whether the words of a `plain` line are someone else's, and so tell of no failure."""
    return _QUOTED.search(text) is not None


def plain(line: str) -> str:
    return _STAMP.sub("", _JOB_AND_STEP.sub("", _COLOUR_CODE.sub("", line[:1000]))).strip()
