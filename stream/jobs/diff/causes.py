"""Which lines of a failed build tell why it failed.

Tools report a failure from the inside out: first the compiler or the test says what is wrong and where, and then each
tool around it says that something failed. So a cause is specific and early, and a verdict is neither.
"""

import re
from collections.abc import Sequence

from oddflow.core.settings import DEFAULT_THRESHOLD
from oddflow.jobs.diff.entries import Entry
from oddflow.jobs.diff.gravity import BAD_OUTCOME, ERROR_LABEL, FAILURE_WORD, PATH_OR_FLAG, is_quoted, plain, words_of

FAILURE_SCORE = DEFAULT_THRESHOLD + 1

_SPECIFIC = re.compile(
    r"\w\.[A-Za-z]\w*(?::\[?\d|\(\d|:\(|: line \d)|^[\d: ]*error  "  # A place in a file.
    r"|(?i:\b(?:expected|want|received|actual):|\bgot:? \S+,? (?:but )?(?:want|expected)"
    r"|\bexpected .* (?:but|got|to)\b)"
    r"|(?i:\bassert)|\w(?:Error|Exception): \S|\berror ?\[?[A-Z]+\d+"
)
_FAILED_TEST = re.compile(r"^(?:--- )?FAIL(?:ED)?:? +\S|\S (?:\.\.\. )?FAILED$|^not ok \d|^[✗✘✕✖●] \D|Failed test\b")
_OUTCOME = re.compile(
    rf"{BAD_OUTCOME}|\b(?:error|code) [1-9]\d?\b|\b(?:command|script|lifecycle)\b.* failed|failed.* script"
)
_ADVICE = re.compile(
    r"(?i)\b(?:for more (?:info|details)|re-?run|run with|you can|to see|see also|please|traceback \(|above exception)"
    r"|\b(?:hint|note|help)\b[: ]|^to \w+"
)
_VERDICTS = """
    a an the as with has was of in at and not because due to build job step task process command run make target
    test tests finished completed done exit exited code status marked info"""
_OF_A_VERDICT = set(_VERDICTS.split())
_TELLING_WORDS = 6
_OPENING = 60
_LAST_WORDS = 2


def rank_causes(failures: list[Entry], others: Sequence[Entry], last_line: int) -> list[Entry]:
    """Score the new failures of one passage. Return them, with those of its `others` that may be their cause."""
    if not failures:
        return []
    first, last = (extreme(entry.line or 0 for entry in failures) for extreme in (min, max))
    told = [(entry, _telling(entry.log_line or "", has_failed=True)) for entry in failures]
    leading = [
        (entry, _telling(entry.log_line or "", has_failed=False)) for entry in others if (entry.line or 0) < last
    ]
    told += [(entry, worth) for entry, worth in leading if worth > 1]
    if all(worth < 1.5 for _, worth in told):  # What a program says last is then the best guess.
        told += [(entry, 1.5) for entry, worth in leading if worth and (entry.line or 0) < first][-_LAST_WORDS:]
    causes = sorted(((entry, worth) for entry, worth in told if worth), key=lambda pair: pair[0].line or 0)
    for rank, (entry, worth) in enumerate(causes):
        entry.score = max(entry.score, FAILURE_SCORE + worth + min(last / last_line, 1) + 0.75 / (rank + 1))
    for entry, _ in told[len(failures) :]:
        entry.reason = entry.reason.replace("new line", "new line before a failure")
    return [entry for entry, _ in told]


def _telling(line: str, *, has_failed: bool) -> float:
    """Return how much a line tells of a cause, from 0 to 3. Without a word of failure, 2 if specific and else 1."""
    text = plain(line)
    said = PATH_OR_FLAG.sub("", text)
    own = {word for word in map(str.lower, words_of(FAILURE_WORD.sub("", said))) if word[0].isalpha()} - _OF_A_VERDICT
    names_test = _FAILED_TEST.search(text) is not None
    is_specific = _SPECIFIC.search(text) is not None
    if len(own) < 2 - (is_specific or names_test) or _ADVICE.search(text, 0, _OPENING) or is_quoted(text):
        return 0
    if _OUTCOME.search(text) and not is_specific:
        return 0.5 * has_failed
    if not has_failed:
        return 1 + is_specific
    is_marked = names_test or ERROR_LABEL.search(text) is not None
    says_what = len(FAILURE_WORD.findall(said)) > is_marked
    return 0.75 + is_specific + 0.5 * is_marked + 0.5 * says_what + 0.25 * min(len(own) / _TELLING_WORDS, 1)
