"""What the log kernels share: the reading of digits and words."""

from oddflow.core.jit import inlined
from oddflow.core.raw import Text, eight_bytes
from oddflow.scorers.logs.vocabulary import BYTE_CLASSES, DIGIT, WORDS, Records


@inlined
def digits(text: Text, at: int, count: int, end: int) -> int:
    """Return the number that `count` digits spell, or -1."""
    if at + count > end:
        return -1
    number = 0
    for place in range(at, at + count):
        if not BYTE_CLASSES[text[place]] & DIGIT:
            return -1
        number = number * 10 + (text[place] & 15)
    return number


@inlined
def pack(text: Text, start: int, stop: int) -> int:
    """Return the `word_key` of some bytes."""
    if stop >= 8:  # The end of a loop would be mispredicted for most words.
        return (eight_bytes(text, stop - 8) | 0x20_2020_2020_2020) & (1 << 8 * max(min(stop - start, 7), 0)) - 1
    key = 0
    for place in range(max(start, stop - 7), stop):
        key = key << 8 | text[place] | 32
    return key


@inlined
def meaning(text: Text, start: int, stop: int) -> Records:
    """Look a word up by its end. PGPASSWORD is a password, but healthy is too short to be unhealthy."""
    key = pack(text, start, stop)
    entry = WORDS[key % len(WORDS)]
    return entry if entry.key == key and stop - start >= entry.length else WORDS[0]
