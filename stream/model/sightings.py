"""A record as an incident's event shows it."""

import msgspec
import pyarrow as pa

from oddflow.connectors.block import Block
from oddflow.connectors.storage.locations import shown
from oddflow.core.evidence import ARRIVAL_TIME, Findings, Observation
from oddflow.core.secrets import MASK, is_secret, masked
from oddflow.core.settings import Settings
from oddflow.features.cells import is_numeric, is_opaque, to_text
from oddflow.model.incident import Sighting

_LONGEST_RECORD, _LONGEST_CELL, _MOST_CELLS = 2000, 500, 40


def sighting(block: Block, observation: Observation, settings: Settings, row: int, found: Findings | None) -> Sighting:
    """A silence has no record of its own, and so no finding."""
    source = shown(block.sources[row])
    if found is None:
        return Sighting(source)
    templates = observation.columns.get("log_template")
    template = found["column"][0] if found["template"][0] else templates and templates[row].as_py()
    if block.format == "log":
        record = masked(block.fields[0][row].as_py())
    else:
        record = _as_json(block.fields, row, found["column"][0], settings)
    return Sighting(source, int(block.places[row]), record[:_LONGEST_RECORD], template)


def _as_json(fields: pa.Table, row: int, blamed: str | None, settings: Settings) -> str:
    """Of a wide record, the first cells and the one at fault."""
    ignored = {*settings.ignore, *(part.strip() for name in settings.ignore for part in name.split(",")), ARRIVAL_TIME}
    cells: dict[str, object] = {}
    for name in fields.column_names:
        if (len(cells) < _MOST_CELLS or name == blamed) and name not in ignored:
            cell = fields[name].slice(row, 1)
            if not cell.null_count and not is_opaque(cell.type):
                value = (
                    cell[0].as_py() if is_numeric(cell.type) else masked(to_text(cell)[0].as_py() or "")[:_LONGEST_CELL]
                )
                cells[name] = MASK if is_secret(name) else value
    return msgspec.json.encode(cells).decode()
