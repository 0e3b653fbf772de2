"""Find the templates that spell one event in several ways, so that they can share an id.

One may have a remark in brackets that the other lacks, or a value that takes more tokens: `00:01` and `1 hour`.
"""

import re

from oddflow.scorers.logs.vocabulary import ALARMING_WORDS

_REMARK = re.compile(r"(?<=\s)(?:\([^()]*\)|\[[^\[\]]*\])")
_UNIT = r"(?:[kmgt]i?b|bytes?|[mnu]?s|secs?|seconds?|mins?|minutes?|h|hours?|days?|weeks?|ago)"
_VALUE = re.compile(rf"(?i)<\*>(?: {_UNIT}\b)*|\b(?:n/a|none|null|nil|nan|localhost)\b")
_ASSIGNED = re.compile(r'(?<=\w=)(?<!msg=)(?<!message=)(?<!event=)(?:"[^"]*"|[^\s,;]+)')
_WORD = re.compile(r"\w+")
_ALARMING = frozenset(ALARMING_WORDS.split())
_LEAST_WORDS = 3


def _words(text: str) -> list[str]:
    return _WORD.findall(_VALUE.sub(" ", text))


def _forms(text: str) -> tuple[str, str]:
    """Return the fixed words of a template, with its remarks and without. Either is empty if it says too little."""
    text = _ASSIGNED.sub(_if_alarming, text)
    whole = bare = _words(text)
    if "(" in text or "[" in text:
        bare = _words(_REMARK.sub(_if_alarming, text))
    enough = len(bare) >= _LEAST_WORDS and not text.endswith("…")
    return (" ".join(whole), " ".join(bare)) if enough else ("", "")


def _if_alarming(part: re.Match[str]) -> str:
    return "" if _ALARMING.isdisjoint(_words(part[0].lower())) else part[0]


class Spellings:
    def __init__(self) -> None:
        self._forms: dict[int, tuple[str, str]] = {}
        """By slot. Each index below gives the slots and ids that have a form."""
        self._by_whole: dict[str, dict[int, int]] = {}
        self._by_bare: dict[str, dict[int, int]] = {}

    def event_of(self, text: str, own: int) -> int:
        """Return the id of a template that differs from this one by no more than a remark, or else its `own`."""
        whole, bare = _forms(text)
        alike = self._by_whole.get(whole) or self._by_whole.get(bare) or self._by_bare.get(whole)
        return alike[min(alike)] if whole and alike else own

    def add(self, slot: int, text: str, event: int) -> None:
        """Put a template in the place of what its slot held."""
        olds, news = self._forms.get(slot, ("", "")), _forms(text)
        for index, old, new in zip((self._by_whole, self._by_bare), olds, news, strict=True):
            if old:
                del index[old][slot]
                if not index[old]:
                    del index[old]
            if new:
                index.setdefault(new, {})[slot] = event
        self._forms[slot] = news
