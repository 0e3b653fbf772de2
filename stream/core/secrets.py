"""Mask secrets in text that leaves the program. The same cue words keep them out of a log's templates."""

import re

SECRET_WORDS = """
    password passwd pass pwd pw passphrase secret token key apikey secretkey accesskey accesstoken authtoken
    authorization credential credentials cookie signature pin otp bearer"""
SCHEME_WORDS = "bearer basic digest token"
MASK = "***"

# A name is judged by its last part, as in db.passwd or accessToken. A long cue needs no boundary, as in PGPASSWORD.
_LONG = "|".join(word for word in SECRET_WORDS.split() if len(word) >= 7)
_NAME = rf"(?:(?i:{_LONG})|(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z])|(?=[A-Z][a-z]))(?i:{'|'.join(SECRET_WORDS.split())}))"
_SCHEME = rf"(?:(?i:{'|'.join(SCHEME_WORDS.split())}) +)?"
_VALUE = r"""(?:\\"(?P<escaped>(?:(?!\\").)+)|"(?P<double>(?:\\.|[^"\\\n])+)|'(?P<single>(?:\\.|[^'\\\n])+)|"""
_VALUE += rf"""{_SCHEME}(?P<bare>[^\s"'][^\s"]*))"""
_SECRET_NAME = re.compile(rf"{_NAME}$")
_SECRETS = tuple(
    map(
        re.compile,
        (
            r"://[^\s/:@]*:(?P<password>[^\s/]+)@",
            rf"[?&;](?:[\w.-]{{0,40}}{_NAME}|(?i:auth|code|jwt|session|sid|sig))=(?P<parameter>[^\s&\"']+)",
            rf"""{_NAME}(?:\\?["']?(?: ?: *| = +| ?=>? ?(?=\\?["'])|=)| +(?=\\?["'])|\((?=["']))(?!\*\*\*){_VALUE}""",
            rf"(?:(?<!\S)--?[\w-]{{0,40}}{_NAME}|\b(?i:bearer)) +(?!\*\*\*){_VALUE}",
        ),
    )
)


def is_secret(name: str) -> bool:
    """Tell whether a field of this name holds a secret."""
    return _SECRET_NAME.search(name) is not None


def masked(text: str) -> str:
    """Return the text without the values that a cue word marks as secret, and without passwords in URLs."""
    for pattern in _SECRETS:
        text = pattern.sub(_without_value, text)
    return text


def masked_cell(column: str, text: str) -> str:
    """Return a cell as a reason, an event or stored state may quote it."""
    return MASK if is_secret(column) else masked(text)


def _without_value(found: re.Match[str]) -> str:
    start, stop = found.span(found.lastindex or 0)
    return found.string[found.start() : start] + MASK + found.string[stop : found.end()]
