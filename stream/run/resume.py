"""What `score` and `watch` both keep in a checkpoint: the model, and the settings that it holds under."""

import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec

from oddflow.core.errors import UsageError
from oddflow.core.settings import LEARNING_SETTINGS, Settings
from oddflow.model.model import Model
from oddflow.run.model_file import fitted_settings, model_bytes
from oddflow.state.stateful import State

_MODEL_SETTINGS = (*LEARNING_SETTINGS, "contamination", "alerts", "two_pass")


def describe_run(command: str, settings: Settings, others: Iterable[str] = ()) -> State:
    """Only the named settings are kept, since the rest may hold secrets."""
    values = msgspec.json.decode(msgspec.json.encode(settings))
    kept = {name: values[name] for name in (*_MODEL_SETTINGS, *others)}
    run: State = {"command": command, "settings": kept, "model_file": None}
    if settings.model:
        content = model_bytes(settings.model)
        run |= {"model_file": zlib.crc32(content), "fitted_settings": fitted_settings(content, settings.model)}
    return run


def require_same(saved: State, run: State, names: Iterable[str], folder: Path) -> None:
    if changed := list(_changes(saved["settings"], {name: run["settings"][name] for name in names})):
        raise UsageError(
            f"the state in {folder} was saved with other settings: {'; '.join(changed)}. "
            "Change them back, or name another folder to start over"
        )


def resume_model(model: Model, saved: State, run: State, folder: Path) -> None:
    """Bring a new model to where the saved one was."""
    if saved["command"] != run["command"]:
        raise UsageError(f"the state in {folder} belongs to `oddflow {saved['command']}`; name another folder")
    if run["model_file"] and saved["model_file"] and run["model_file"] != saved["model_file"]:
        model.judge.restore(saved["model"]["judge"] | {"threshold": {}})  # A newly fitted model takes over.
        return
    if bool(run["model_file"]) != bool(saved["model_file"]):
        was = "with" if saved["model_file"] else "without"
        raise UsageError(f"the state in {folder} was saved {was} --model; do the same, or name another folder")
    if any(each["started"] for each in (saved["model"], *saved.get("second", []))):
        require_same(saved, run, _MODEL_SETTINGS, folder)
    model.restore(saved["model"])


def _changes(before: Any, now: Any, path: tuple[str, ...] = ()) -> Iterator[str]:
    """A setting that an earlier release lacked may have any value. Tables of users' own names are compared whole."""
    if isinstance(before, dict) and isinstance(now, dict):
        is_ours = path in ((), ("series",), ("logs",))
        for name in [name for name in now if name in before] if is_ours else before | now:
            yield from _changes(before.get(name), now.get(name), (*path, name))
    elif before != now:
        was, is_now = ("unset" if each in (None, []) else msgspec.json.encode(each).decode() for each in (before, now))
        yield f"{'.'.join(path)} was {was} and is now {is_now}"
