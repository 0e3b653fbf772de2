"""What a model or a state has learned, as plain data."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from oddflow.connectors.storage.locations import locate, shown
from oddflow.core.settings import LEARNING_SETTINGS, Settings
from oddflow.jobs.dismiss import judges_of
from oddflow.model.conditions import named_like
from oddflow.model.incident import Incident
from oddflow.model.judge import Judge
from oddflow.run.model_file import load_model, restored_model
from oddflow.state.onlooker import is_in_use, latest_checkpoint, model_states
from oddflow.state.stateful import State

_INCIDENT_FIELDS = ("incident", "key", "kind", "start", "first_record", "count", "peak_score", "reason")


def inspection(path: str, key: str | None, settings: Settings) -> dict[str, Any]:
    """`key` is a glob for the keys to show."""
    folder = locate(path)
    if not (isinstance(folder, Path) and folder.is_dir()):
        model = load_model(path, settings)
        count = model.incidents.records if model.fitted_scores is None else int(model.fitted_scores.sum())
        return {"model": shown(path), "records": count} | model.inspect(key) | _incidents([model.judge], key)
    checkpoint = latest_checkpoint(folder)
    learned = checkpoint.get("fitted_settings") or checkpoint["settings"]
    kept = {name: learned[name] for name in LEARNING_SETTINGS if name in learned}
    first, *second = (restored_model(kept, state, settings, path) for state in model_states(checkpoint))
    found = {"state": path, "command": checkpoint["command"], "running": is_in_use(folder)}
    found |= {name: checkpoint["tally"][name] for name in ("records", "flagged")} | first.inspect(key)
    if second:
        found["second model"] = second[0].inspect(key)
    return found | _incidents(judges_of(checkpoint, folder), key) | {"positions": list(_positions(checkpoint))}


def _incidents(judges: list[Judge], key: str | None) -> dict[str, Any]:
    def listed(incidents: Iterable[Incident]) -> list[dict[str, Any]]:
        chosen = (each for each in incidents if key is None or named_like([each.key_name], key)[0])
        events = (each.event("close").as_dict() for each in sorted(chosen, key=lambda each: -each.number))
        return [{name: event[name] for name in _INCIDENT_FIELDS} for event in events]

    matched = {int(number): count for judge in judges for number, count in judge.dismissals.matched.items()}
    dismissed = listed(each for judge in judges for each in judge.dismissals.incidents.values())
    return {
        "open incidents": listed(each for judge in judges for each in judge.incidents.still_open()),
        "recent incidents": listed(each for judge in judges for each in judge.incidents.recent),
        "dismissals": [{"matched": matched.get(each["incident"], 0)} | each for each in dismissed],
        "rules": [{"matched": count, "rule": rule} for judge in judges for rule, count in judge.rules.matched.items()],
    }


def _positions(checkpoint: State) -> Iterator[dict[str, Any]]:
    """Where each file or partition goes on. A pipe and an MQTT subscription have no such place."""
    by_source = checkpoint["intake"]["positions"] if "intake" in checkpoint else {"": {"": checkpoint["input"]}}
    for position in (each for positions in by_source.values() for each in positions.values()):
        match position:
            case {"source": name, "place": [offset, line, *_]}:
                yield {"input": name, "offset": offset, "line": line}
            case {"name": name, "progress": {"offset": offset}} if not position.get("ignored"):
                yield {"input": name, "offset": offset}
            case {"offsets": partitions} | [*partitions]:
                yield from ({"input": f"{topic}/{number}", "offset": offset} for topic, number, offset in partitions)
