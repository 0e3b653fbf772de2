"""Learn what the ids of a column look like, and find those that look different."""

import re
import string
from typing import NamedTuple, Self

import numpy as np
import pyarrow.compute as pc

from oddflow.core.arrays import Bools, Bytes, Hashes, Ints
from oddflow.core.jit import kernel
from oddflow.features.cells import Column, text_buffers, to_text

_DIGIT, _LETTER = 1, 2
_CLASSES = np.full(256, _LETTER, np.int64)
_CLASSES[list(string.digits.encode())] = _DIGIT
_CLASSES[list(f"{string.punctuation} ".encode())] = 4 << np.arange(len(string.punctuation) + 1)

_LEAST_IDS = 100
_UNIFORM = 0.98
_MANY_DIGITS = 6  # Random ids that nearly always have this many do not come without any.
_LONGEST_EXAMPLE = 60
_GROWTH = 4  # A serial number gains digits.


class Ids(NamedTuple):
    hashes: Hashes
    """0 for an empty string."""
    classes: Ints
    """A bit for digits, one for letters and one for each sign."""
    digits: Ints
    lengths: Ints

    @classmethod
    def of(cls, column: Column) -> Self:
        data, bounds = text_buffers(to_text(column))
        hashes, (classes, digits) = np.zeros(len(column), np.uint64), np.zeros((2, len(column)), np.int64)
        _read(data, bounds, _CLASSES, hashes, classes, digits)
        return cls(hashes, classes, digits, np.diff(bounds))


class Pattern(NamedTuple):
    """Only what nearly all the first ids have in common counts, so that free spellings stay free."""

    required: int
    allowed: int
    length: int
    """0 if it varies."""
    example: str
    """With its digits and letters masked, since an id may be a secret."""

    @classmethod
    def of(cls, filled: Column) -> Self | None:
        if len(filled) < _LEAST_IDS:
            return None
        ids = Ids.of(filled)
        bits = 1 << np.arange(_CLASSES.max().item().bit_length())
        shares = np.mean(ids.classes[:, None] & bits != 0, axis=0)
        common, unused = int(bits[shares >= _UNIFORM].sum()), int(bits[shares <= 1 - _UNIFORM].sum())
        is_numbered = unused & _LETTER or _uniform(ids.digits) or np.mean(ids.digits >= _MANY_DIGITS) >= _UNIFORM
        length, is_rigid = _uniform(ids.lengths), common | unused == bits.sum()
        if pc.all(pc.greater(filled[:-1], filled[1:])).as_py():  # Serial numbers, newest first, lose digits.
            length = 0
        required = common & ~_LETTER & (-1 if is_numbered else ~_DIGIT)
        pattern = cls(required, ~unused if is_rigid and (length or is_numbered) else -1, length, "")
        example = to_text(filled)[int(pattern.breaks(ids).argmin())].as_py()[:_LONGEST_EXAMPLE]
        return pattern._replace(example=re.sub(r"[^\W\d_]", "X", re.sub(r"\d", "9", example)))

    def breaks(self, ids: Ids) -> Bools:
        broken: Bools = (ids.classes & self.required != self.required) | (ids.classes & ~self.allowed != 0)
        if self.length:
            broken |= (ids.lengths < self.length) | (ids.lengths > self.length + _GROWTH)
        return broken


def _uniform(values: Ints) -> int:
    """Return the value that nearly all have, or 0."""
    middle = int(np.sort(values)[len(values) // 2])
    return middle if np.mean(values == middle) >= _UNIFORM else 0


@kernel
def _read(data: Bytes, bounds: Ints, by_byte: Ints, hashes: Hashes, classes: Ints, digits: Ints) -> None:
    for row in range(len(hashes)):
        value, found, count = np.uint64(0), 0, 0
        for place in range(bounds[row], bounds[row + 1]):
            value = (value + np.uint64(data[place])) * np.uint64(0x9E37_79B9_7F4A_7C15)
            found |= by_byte[data[place]]
            count += by_byte[data[place]] & _DIGIT
        hashes[row], classes[row], digits[row] = value, found, count
