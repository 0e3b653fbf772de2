"""Tell the busy routes of an access log from the rest, and find clients that walk through unknown paths."""

from typing import NamedTuple

import numpy as np

from oddflow.core.arrays import Ints
from oddflow.core.jit import kernel
from oddflow.scorers.logs.keyed import Keyed, entry, entry_type, locate
from oddflow.scorers.logs.vocabulary import REFUSED, Records
from oddflow.state.stateful import Stateful

_ROUTE = entry_type(("served", "i8"))
_CLIENT = entry_type(
    ("path", "i8"),  # The latest that it was refused.
    ("refusals", "i8"),  # Of unknown paths; each other request takes some away.
    ("reported", "?"),
)
_BUSY_AFTER = 16
SUSPECT_AFTER, WALKING_AFTER = 4, 30
_FORGOTTEN_AFTER_LINES = 100_000


class Followed(NamedTuple):
    busy: Ints
    """The route of each line, or 0 if it is not a busy one."""
    refusals: Ints
    """For a line that was refused an unknown path, its client's count of those: `WALKING_AFTER` only once."""


class _Run(NamedTuple):
    lines: Records
    routes: Ints
    paths: Ints
    clients: Ints


class Requests(Stateful):
    saved = ("count", "routes", "clients")

    def __init__(self) -> None:
        self.count = 0
        self.routes = Keyed(_ROUTE, 8192)
        self.clients = Keyed(_CLIENT, 4096)

    def follow(self, lines: Records, routes: Ints, paths: Ints, clients: Ints) -> Followed:
        followed = Followed(np.zeros_like(routes), np.zeros_like(routes))
        _follow(self.routes.entries, self.clients.entries, self.count, _Run(lines, routes, paths, clients), followed)
        self.count += int(np.count_nonzero(routes))
        return followed


@kernel
def _follow(routes: Records, clients: Records, now: int, run: _Run, followed: Followed) -> None:
    for row in range(len(run.routes)):
        if not run.routes[row]:
            continue
        now += 1
        route, refused = entry(routes, run.routes[row], now), run.lines[row].severity == REFUSED
        route.served += not refused
        if route.served > _BUSY_AFTER:
            followed.busy[row] = run.routes[row]
        if not run.clients[row]:
            continue
        client = clients[locate(clients, run.clients[row])]
        if client.key == run.clients[row] and (now - client.used > _FORGOTTEN_AFTER_LINES or client.refusals < 2):
            client.refusals, client.reported = client.refusals * (refused and client.refusals < 2), False
        elif client.key == run.clients[row] and not refused:
            client.refusals -= 2
        if refused and not followed.busy[row]:
            client = entry(clients, run.clients[row], now)
            client.refusals += client.path != run.paths[row] and client.refusals < 2 * WALKING_AFTER
            client.path = run.paths[row]
            followed.refusals[row] = client.refusals + (client.reported and client.refusals == WALKING_AFTER)
            client.reported |= client.refusals == WALKING_AFTER
