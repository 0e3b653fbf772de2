"""Models in files, with the settings that they were fitted under."""

import hashlib
import io
from typing import Any

import msgspec
import numpy as np

from oddflow.connectors.storage.destination import write_whole
from oddflow.connectors.storage.locations import Remote, cause_of, locate, open_file, shown
from oddflow.core.errors import OddflowError, UsageError
from oddflow.core.settings import LEARNING_SETTINGS, VERDICT_SETTINGS, Settings, checked
from oddflow.detectors.catalogue import is_import_path
from oddflow.features.roles import is_wanted, listed
from oddflow.model.model import Model
from oddflow.model.thresholds import FixedShare, histogram
from oddflow.state.archive import DamagedArchiveError, read_archive, understood, write_archive
from oddflow.state.stateful import State

_KIND = "model"
_MAGIC = b"PK"
_SEAL_BYTES = 32


def open_model(settings: Settings) -> Model:
    """Return the saved model that the settings name, or else a new one."""
    if not settings.model:
        return Model(settings)
    model = load_model(settings.model, settings)
    if model.scorer is None:
        raise OddflowError(f"{shown(settings.model)} was saved before it had learned anything")
    if not model.frozen:  # Saved from Python while it was still learning.
        policy = model.judge.policy
        model.freeze(policy.counts if isinstance(policy, FixedShare) else histogram(np.empty(0)))
    return model


def save_model(model: Model, path: str) -> None:
    values = msgspec.to_builtins(model.settings)
    kept = {name: values[name] for name in (*LEARNING_SETTINGS, *VERDICT_SETTINGS)}
    write_archive(buffer := io.BytesIO(), _KIND, {"settings": kept, "model": model.state()}, compress=True)
    write_whole(path, _sealed(buffer.getvalue()))


def load_model(path: str, settings: Settings) -> Model:
    """The file decides what is modelled and how. `settings` decide what is read, flagged and written."""
    content, path = model_bytes(path), shown(path)
    stored = read_archive(io.BytesIO(content), _KIND, path)
    if content != _sealed(content[:-_SEAL_BYTES]):
        raise DamagedArchiveError(f"{path} was changed after it was saved; fit it again")
    with understood(path):
        model = restored_model(stored["settings"], stored["model"], settings, path)
    if model.roles and (unwanted := [name for name in model.roles.modelled if not is_wanted(name, settings)]):
        raise UsageError(f"{path} was fitted on {listed(unwanted)}; fit it again to leave that out")
    return model


def restored_model(learned_under: State, state: State, settings: Settings, name: str) -> Model:
    with understood(name):
        model = Model(_combined(checked(learned_under, Settings), settings, name))
        model.restore(state)
    return model


def fitted_settings(content: bytes, name: str) -> State:
    return dict(read_archive(io.BytesIO(content), _KIND, name)["settings"])


def model_bytes(path: str) -> bytes:
    location = locate(path)
    try:
        with open_file(location) if isinstance(location, Remote) else location.open("rb") as file:
            head: bytes = file.read(len(_MAGIC))
            return head + file.read() if head == _MAGIC else head  # A data file named by mistake may be vast.
    except OSError as error:
        raise OddflowError(f"cannot read the model {location}: {cause_of(error, location)}") from None


def _sealed(content: bytes) -> bytes:
    """Kernels trust a model's arrays, so an edit must show even if the zip's own checksums were renewed."""
    return content + hashlib.sha256(content).digest()


def _combined(fitted: Settings, given: Settings, path: str) -> Settings:
    defaults = Settings()
    changes: dict[str, Any] = {name: getattr(fitted, name) for name in LEARNING_SETTINGS}
    for name, value in changes.items():
        if name not in ("ignore", "label") and getattr(given, name) not in (value, getattr(defaults, name)):
            raise UsageError(f"{path} was fitted with another `{name}` setting; leave it out, or fit again")
    # A file may not choose what is imported.
    if any(map(is_import_path, fitted.detector)) and given.detector != fitted.detector:
        raise UsageError(
            f"{path} needs code of your own; to allow it, add --detector {' --detector '.join(fitted.detector)}"
        )
    if all(getattr(given, name) == getattr(defaults, name) for name in VERDICT_SETTINGS):
        changes |= {name: getattr(fitted, name) for name in VERDICT_SETTINGS}
    return msgspec.structs.replace(given, **changes)
