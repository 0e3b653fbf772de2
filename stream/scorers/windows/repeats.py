"""Tell which values have come before, in bounded memory."""

import numpy as np
from numpy.typing import NDArray

from oddflow.core.arrays import Bools, Hashes
from oddflow.core.jit import kernel
from oddflow.state.stateful import Stateful

_MIXER = np.uint64(0x9E37_79B9_7F4A_7C15)


class Repeats(Stateful):
    """Each value has one slot, which a later one may take: after `slots` others, a third are still known.

    A new value passes for a repeat about once in four billion.
    """

    saved = ("fingerprints",)

    def __init__(self, slots: int = 2**18) -> None:
        """`slots` is a power of two."""
        self.fingerprints = np.zeros(slots, np.uint32)

    def observe(self, hashes: Hashes) -> Bools:
        """Return which have come before, and remember them. 0 is no value."""
        found = np.empty(len(hashes), bool)
        _observe(np.require(hashes, requirements=["C", "W"]), self.fingerprints, found)
        return found


@kernel
def _observe(hashes: Hashes, fingerprints: NDArray[np.uint32], found: Bools) -> None:
    for row in range(len(hashes)):
        mixed = (hashes[row] ^ (hashes[row] >> np.uint64(32))) * _MIXER
        mixed = (mixed ^ (mixed >> np.uint64(32))) * _MIXER
        slot, fingerprint = (mixed >> np.uint64(32)) & np.uint64(len(fingerprints) - 1), np.uint32(mixed)
        found[row] = fingerprints[slot] == fingerprint and mixed != 0
        fingerprints[slot] = fingerprint
