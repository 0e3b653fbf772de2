"""Every setting, with its default and range. A key of the config file is the name of its flag."""

import difflib
import math
import re
import tomllib
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct, field

from oddflow.core.errors import UsageError
from oddflow.core.settings.cluster import ClusterSettings
from oddflow.core.settings.logs import LogSettings
from oddflow.core.settings.rules import Rule, as_meant
from oddflow.core.settings.series import SeriesSettings, Span, span_seconds
from oddflow.core.settings.watch import WatchSettings

Positive = Annotated[int, Meta(ge=1, le=2**62)]

DEFAULT_THRESHOLD = 4.0

LEARNING_SETTINGS = (
    *("columns", "ignore", "label", "time", "date_order", "key", "pattern", "detector", "tuning", "scaling"),
    *("seed", "sampling", "sample_rows", "refit_rows", "series", "logs", "window", "session"),
)
"""What a model has learned holds only under these."""
VERDICT_SETTINGS = ("sensitivity", "threshold", "contamination", "alerts")

_THRESHOLDS = {"sensitivity", "threshold"}
_EXCLUSIVE = (("incidents", "top"), ("model", "two_pass"), ("workers", "scheduler"), ("contamination", "alerts"))


class Settings(Struct, frozen=True, kw_only=True):
    # What is modelled, and how.
    columns: list[str] = field(default_factory=list)
    ignore: list[str] = field(default_factory=list)
    label: str | None = None
    time: str | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    key: list[str] = field(default_factory=list)
    pattern: str | None = None
    session: str | None = None
    window: Span | None = None
    detector: list[str] = field(default_factory=list)
    tuning: dict[str, dict[str, Any]] = field(default_factory=dict)
    scaling: bool = True
    seed: Annotated[int, Meta(ge=0, le=2**62)] = 0
    sampling: Literal["recent", "uniform"] = "recent"
    sample_rows: Annotated[int, Meta(ge=512, le=1 << 20)] = 8192
    refit_rows: Annotated[int, Meta(ge=256, lt=2**53)] = 262_144
    series: SeriesSettings = field(default_factory=SeriesSettings)
    logs: LogSettings = field(default_factory=LogSettings)
    model: str | None = None
    two_pass: bool = False

    # What is flagged.
    sensitivity: Annotated[float, Meta(ge=1e-8, le=1000)] = 1.0
    threshold: Annotated[float, Meta(gt=0, le=100)] | None = None
    contamination: Annotated[float, Meta(gt=0, le=0.5)] | None = None
    alerts: str | None = None
    mute: list[Rule] = field(default_factory=list)
    always: list[Rule] = field(default_factory=list)

    # What is read and written. None of these changes a score.
    format: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    to: str | None = None
    output: str | None = None
    rejects: str | None = None
    chunk_rows: Positive | None = None
    only_anomalies: bool = False
    top: Positive | None = None
    incidents: bool = False
    report: str | None = None
    detector_scores: bool = False
    fail_on_anomaly: bool = False
    quiet: bool = False
    state: str | None = None
    workers: Annotated[int, Meta(ge=1, le=1024)] | None = None
    scheduler: str | None = None
    config: str | None = None
    """The file that these settings were read from."""
    watch: WatchSettings = field(default_factory=WatchSettings)
    cluster: ClusterSettings = field(default_factory=ClusterSettings)

    def __post_init__(self) -> None:
        for one, other in _EXCLUSIVE:
            if getattr(self, one) and getattr(self, other):
                raise UsageError(f"--{one} cannot be combined with --{other}".replace("_", "-"))
        if self.threshold is not None and self.sensitivity != 1:
            raise UsageError("--threshold and --sensitivity are the same control; give one of them")
        if isinstance(self.window, str) and not span_seconds(self.window):
            raise UsageError(f"--window {self.window!r} is not a duration such as 30s, 5min or 1h")

    @property
    def least_score(self) -> float:
        """Records are flagged from this score up."""
        return self.threshold if self.threshold is not None else DEFAULT_THRESHOLD - math.log10(self.sensitivity)


def load_settings(config: str | Path | None = None, flags: Mapping[str, object] | None = None) -> Settings:
    """Return the settings of a TOML file, overridden by the flags that were given."""
    written: dict[str, Any] = {}
    if config:
        if re.search(r"\w\w:/", str(config)):  # Not repeated, since a URL may hold a password.
            raise UsageError("--config takes a local file, not a URL")
        try:
            written = tomllib.loads(Path(config).expanduser().read_text(encoding="utf-8-sig"))
        except (OSError, ValueError, RecursionError) as error:
            cause = "it is not UTF-8 text" if isinstance(error, UnicodeError) else getattr(error, "strerror", error)
            raise UsageError(f"cannot read the config file {config}: {cause}") from None
    values = _with_underscores(written)
    for name in ("series", "logs", "watch", "cluster"):
        if isinstance(values.get(name), dict):
            values[name] = _with_underscores(values[name])
    if (flags or {}).keys() & _THRESHOLDS:
        values = {key: value for key, value in values.items() if key not in _THRESHOLDS}
    for key, flag in (flags or {}).items():
        is_table = isinstance(flag, dict) and isinstance(values.get(key), dict)
        values[key] = values[key] | flag if is_table else flag
    if isinstance(window := values.get("window"), str) and window.isdecimal():  # A number of records.
        values["window"] = int(window[:18])
    if values.get("pattern"):  # Or a log with a separator would pass for a table.
        values.setdefault("format", "log")
    for name in ("mute", "always"):
        if isinstance(rules := values.get(name), list | dict):  # One pair of brackets is an easy slip.
            values[name] = [as_meant(rule) for rule in (rules if isinstance(rules, list) else [rules])]
    return checked(values | {"config": config and str(config)}, Settings)


def _with_underscores(table: Mapping[str, Any]) -> dict[str, Any]:
    """A key may be spelled like its flag. Deeper tables are keyed by users' names, which stay as they are."""
    values: dict[str, Any] = {}
    for key, value in table.items():
        if (name := key.replace("-", "_")) in values:
            raise UsageError(f"the config file has the setting {name} twice")
        values[name] = value
    return values


def checked[Shape](values: Mapping[str, Any], shape: type[Shape], prefix: str = "") -> Shape:
    """Build a struct or dataclass, refusing unknown keys and values out of range in the user's terms."""
    _refuse_unknown_keys(values, msgspec.inspect.type_info(shape), prefix)
    try:
        return msgspec.convert(values, shape)
    except msgspec.ValidationError as error:
        problem, _, place = str(error).partition(" - at `$.")
        problem = re.sub(r"^\w", lambda letter: letter[0].lower(), problem.replace("`", ""))
        raise UsageError(f"setting {prefix}{place.rstrip('`')}: {problem}" if place else problem) from None


def require_known(what: str, names: Iterable[str], known: Collection[str]) -> None:
    """Refuse the first name that is not known, suggesting the nearest one."""
    for name in names:
        if name not in known:
            by_lower_case = {other.lower(): other for other in known}
            nearest = difflib.get_close_matches(name.lower(), by_lower_case, 1, cutoff=0.5)
            listed = ", ".join(list(known)[:30]) or "none"
            hint = f"did you mean {by_lower_case[nearest[0]]!r}?" if nearest else f"there are: {listed}"
            raise UsageError(f"unknown {what} {name!r}; {hint}")


def _refuse_unknown_keys(value: object, shape: msgspec.inspect.Type, prefix: str) -> None:
    if isinstance(value, list) and isinstance(shape, msgspec.inspect.ListType):
        for item in value:
            _refuse_unknown_keys(item, shape.item_type, prefix)
    if not isinstance(value, Mapping):
        return
    if isinstance(shape, msgspec.inspect.StructType | msgspec.inspect.DataclassType):
        parts = {part.encode_name: part.type for part in shape.fields}
        require_known("setting", [prefix + key for key in value], [prefix + key for key in parts])
        for key, item in value.items():
            _refuse_unknown_keys(item, parts[key], f"{prefix}{key}.")
    elif isinstance(shape, msgspec.inspect.DictType):
        for key, item in value.items():
            _refuse_unknown_keys(item, shape.value_type, f"{prefix}{key}.")
