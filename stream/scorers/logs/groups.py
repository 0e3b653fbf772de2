"""Tell where each line comes from (its key, file, host and service) and, for a request, its client and route."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from oddflow.core.arrays import Ints
from oddflow.core.evidence import SOURCE_FILE
from oddflow.core.secrets import masked
from oddflow.core.settings import Settings
from oddflow.features.roles import column_names
from oddflow.scorers.logs.batch import Batch
from oddflow.scorers.logs.fields import LOG_LINE, ROUTES, find_field, text_of
from oddflow.scorers.logs.headers import CLIENT, HOST, ROUTE, SERVICE
from oddflow.scorers.logs.spans import Spans, hashed, labels_of, route_name
from oddflow.scorers.logs.templates import printable
from oddflow.state.stateful import Stateful

_FIELDS = {
    "host": ("hostname", "host", "host.name", "_hostname", "kubernetes.host", "machinename"),
    "service": (
        *("service", "service.name", "service_name", "app", "application", "container", "container_name"),
        *("container.name", "kubernetes.container_name", "syslog_identifier", "_systemd_unit", "program"),
    ),
    "client": ("remote_addr", "remote_ip", "request.remote_ip", "client_ip", "clienthost", "client.address", "ip"),
    "route": ROUTES,
}
_IN_HEADER = {"host": HOST, "service": SERVICE, "client": CLIENT, "route": ROUTE}
_SOURCES = ("key", "file", "service", "host")
_LEAST_SHARE = {"host": 0.8, "service": 0.8, "client": 0.1, "route": 0.1}
_LONGEST_NAME = 100


class Group(NamedTuple):
    """One way to divide a run of lines."""

    parts: list[Spans]
    hashes: Ints
    """0 for a line that is in none."""
    is_route: bool = False

    def names(self, rows: Ints) -> list[str]:
        texts = (b"/".join(part.at(row) for part in self.parts) for row in rows.tolist())
        if self.is_route:
            texts = (route_name(text.decode(errors="ignore")).encode() for text in texts)
        return [masked(printable(text, _LONGEST_NAME)) for text in texts]


class Groups(Stateful):
    """The first lines decide which fields name a group. What a header names is taken from any line."""

    saved = ("columns", "labels", "firsts")

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.columns: dict[str, str] = {}
        self.labels: dict[str, list[str]] = {}
        """What precedes the name of a group in a text line, such as `host=`."""
        self.firsts: dict[str, int] = {}
        """The one group of each kind so far, or 0 once there have been several."""

    def decide(self, fields: pa.Table) -> None:
        is_text = LOG_LINE in fields.column_names
        lines = text_of(fields, LOG_LINE).fill_null("").to_pylist() if is_text else []
        ignored = [name.lower() for name in column_names(self.settings.ignore, fields.column_names)]
        for kind, names in _FIELDS.items():
            least, start = _LEAST_SHARE[kind] * len(fields), "/" * (kind == "route")
            for name in (name for name in names if name not in ignored):
                column = find_field(fields.column_names, [name])
                cells = text_of(fields, column).drop_null().to_pylist()
                if column and sum(start in cell for cell in cells) >= least:
                    self.columns[kind] = column
                    break
                counts = {
                    label: sum(f"{label}{start}" in line for line in lines)
                    for label in labels_of(name)
                    if any(name in line for line in lines)
                }
                if counts and max(counts.values()) >= least:
                    self.labels[kind] = [label for label, count in counts.items() if count]
                    break

    def read(self, fields: pa.Table, batch: Batch) -> dict[str, Group]:
        """Return the kinds of group that some of these lines are in."""
        parts = {kind: [spans] for kind in _FIELDS if (spans := self._spans(kind, fields, batch))}
        if self.settings.key:
            names = column_names(self.settings.key, fields.column_names)
            parts["key"] = [self._key(name, fields, batch) for name in names]
        if SOURCE_FILE in fields.column_names:
            parts["file"] = [Spans.of_cells(text_of(fields, SOURCE_FILE))]
        return {
            kind: Group(spans, hashed(spans, as_route=kind == "route"), kind == "route")
            for kind, spans in parts.items()
        }

    def sources(self, groups: dict[str, Group]) -> dict[str, Group]:
        """Return the groups that say where lines come from, each from the line on that shows there are several."""
        sources = {}
        for kind in (kind for kind in _SOURCES if kind in groups and groups[kind].hashes.any()):
            hashes = groups[kind].hashes
            if first := self.firsts.setdefault(kind, int(hashes[(hashes != 0).argmax()])):
                others = np.flatnonzero((hashes != 0) & (hashes != first))
                if not len(others):
                    continue
                self.firsts[kind], hashes = 0, hashes * (np.arange(len(hashes)) >= others[0])
            sources[kind] = groups[kind]._replace(hashes=hashes)
        return sources

    def describe(self, *, has_routes: bool) -> list[str]:
        kinds = [kind for kind in _SOURCES if self.firsts.get(kind) == 0] + ["route"] * has_routes
        fields = self.columns | {kind: labels[0].strip('=:" ') for kind, labels in self.labels.items()}
        fields["key"] = ", ".join(self.settings.key)
        found = ", ".join(f"{kind} (`{fields[kind]}`)" if kind in fields else kind for kind in kinds)
        lines = [f"groups: {found}"] if kinds else []
        if self.settings.key and "key" not in self.firsts:
            lines.append(f"--key had no effect: no line has `{fields['key']}`")
        return lines

    def _spans(self, kind: str, fields: pa.Table, batch: Batch) -> Spans | None:
        if kind in self.columns:
            return Spans.of_cells(text_of(fields, self.columns[kind]))
        if kind in self.labels:
            return batch.records.after(self.labels[kind])
        bounds = batch.lines["parts"][:, _IN_HEADER[kind]]
        if not bounds[:, 1].any():
            return None
        return Spans(batch.text, batch.records.starts + bounds[:, 0], batch.records.starts + bounds[:, 1])

    def _key(self, name: str, fields: pa.Table, batch: Batch) -> Spans:
        if name in fields.column_names or LOG_LINE not in fields.column_names:
            return Spans.of_cells(text_of(fields, name))
        labelled = batch.records.after(labels_of(name))
        kind = next((kind for kind, names in _FIELDS.items() if name in (kind, *names)), None)
        in_header = self._spans(kind, fields, batch) if kind and kind not in self.columns else None
        return in_header.otherwise(labelled) if in_header else labelled
