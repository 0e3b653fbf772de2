"""Settings from the keyword arguments of a call."""

import os
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from oddflow.core.errors import UsageError
from oddflow.core.settings import LEARNING_SETTINGS, VERDICT_SETTINGS, Settings, load_settings

MODEL_KEYWORDS = (*LEARNING_SETTINGS, *VERDICT_SETTINGS, "mute", "always", "detector_scores", "chunk_rows")

_LISTS = ("columns", "ignore", "key", "detector")


def settings_of(keywords: Mapping[str, Any], allowed: Collection[str]) -> Settings:
    """Each keyword is a key of the config file, and `config` names such a file. None stands for the default."""
    flags = {name: _plain(value) for name, value in keywords.items() if value is not None}
    config = flags.pop("config", None)
    if unfit := [name for name in flags if name in Settings.__struct_fields__ and name not in allowed]:
        raise UsageError(f"the setting {unfit[0]} does not apply here")
    for name in flags.keys() & _LISTS:
        flags[name] = [str(item) for item in ([flags[name]] if np.isscalar(flags[name]) else flags[name])]
    return load_settings(config, flags)


def _plain(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.item() if isinstance(value, np.generic) else value
