"""Learn which keys move together, and measure how far each is from what the others imply.

A round ends when one of its keys reports again. A key is compared with the median of its last complete round.
"""

import math

from oddflow.core.jit import helper, kernel
from oddflow.scorers.series import tuning
from oddflow.scorers.series.layouts import PEERS, Span
from oddflow.scorers.series.limits import ranked
from oddflow.state.records import Record, Records, layout

_SAMPLE = 15
_LEAST_KEYS = 3

ROUND = layout(
    sample=("f8", _SAMPLE), sampled="i8", members="i8", number="i8",
    latest="f8",  # The common level as the key that came last implies it.
    common="f8", last_members="i8",  # Of the round before.
)  # fmt: skip
PEER = layout(
    last="f8", round="i4", count="i4",
    mean="f4", common_mean="f4", spread="f4", error="f4", follows="?",
)  # fmt: skip


@kernel
def compare(arrivals: Records, cells: Records, rounds: Records, peers: Records, span: Span) -> None:
    """Give a `residual` to each of the (columns, records) cells whose key follows the others."""
    for column in range(span[0], span[1]):
        shared = rounds[column]
        for row in range(len(arrivals)):
            arrival, cell = arrivals[row], cells[column, row]
            if math.isnan(cell.value) or arrival.pace < 0:
                continue
            peer = peers[arrival.slot * len(cells) + column]
            if peer.round == shared.number + 1:
                shared.common = math.nan
                if shared.sampled >= _LEAST_KEYS:
                    shared.common = ranked(shared.sample[: shared.sampled], shared.sampled // 2)
                shared.last_members, shared.members, shared.sampled = shared.members, 0, 0
                shared.number = shared.number % 2**30 + 1
            gain = peer.mean / peer.common_mean if peer.mean and peer.common_mean else 1.0
            is_in_line = False
            if peer.round and peer.round == shared.number and not math.isnan(shared.common):
                implied = gain * shared.common
                if peer.follows:  # Noise grows with the level, so the miss is restated at the usual level.
                    cell.peer_share = (peer.last - implied) / max(abs(implied), peer.mean / 4)
                    cell.residual, cell.partner = cell.peer_share * peer.mean, PEERS * max(shared.last_members - 1, 1)
                    is_in_line = abs(cell.residual) < tuning.CLIP * peer.error
                    room = abs(cell.value - peer.last) / 3 + tuning.CLIP * peer.error * max(
                        abs(implied) / peer.mean, 1.0
                    )
                    cell.moves_with_peers = shared.members > 0 and abs(cell.value - gain * shared.latest) < room
                if cell.learns:
                    _learn(peer, shared.common, implied)
            if shared.sampled < _SAMPLE and shared.members * _SAMPLE >= shared.sampled * shared.last_members:
                shared.sample[shared.sampled] = cell.value / gain
                shared.sampled += 1
            if (cell.moves_with_peers and is_in_line) or shared.members < _LEAST_KEYS:
                shared.latest = cell.value / gain
            shared.members += 1
            peer.last, peer.round = cell.value, shared.number + 1


@helper
def _learn(peer: Record, common: float, implied: float) -> None:
    peer.count = min(peer.count + 1, tuning.MEMORY)
    gain, miss = 1 / peer.count, abs(peer.last - implied)
    if peer.count > tuning.OPENING:
        miss = min(miss, tuning.CLIP * peer.error) if peer.follows else miss
        peer.error += (miss - peer.error) / (peer.count - tuning.OPENING)
    if not peer.follows or miss < tuning.CLIP * peer.error:
        peer.mean += (abs(peer.last) - peer.mean) * gain
        peer.common_mean += (abs(common) - peer.common_mean) * gain
        peer.spread += (abs(abs(peer.last) - peer.mean) - peer.spread) * gain
    peer.follows = peer.count > 48 and 0 < peer.error < tuning.FOLLOWER * peer.spread * (1 + peer.follows)
