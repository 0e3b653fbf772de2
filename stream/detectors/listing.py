"""The detectors described from their own docstrings and settings, so that the list cannot go stale."""

import ast
import dataclasses
import inspect
import itertools
import json
import textwrap
from collections.abc import Iterator
from typing import Any, NamedTuple

from msgspec import inspect as shapes

from oddflow.detectors.base import RIVER_PREFIX
from oddflow.detectors.catalogue import DETECTORS, detector_class, is_external
from oddflow.detectors.external import factory_of, river_detectors
from oddflow.detectors.registry import DEFAULT_ENSEMBLE

_WIDTH = 110
_INDENT = " " * 27


class Setting(NamedTuple):
    name: str
    default: object
    allowed: str
    note: str

    def __str__(self) -> str:
        return f"{self.name}={'auto' if self.default is None else self.default}"


def settings_of(name: str) -> list[Setting]:
    kind = detector_class(name)
    shape, notes = shapes.type_info(kind), dict(_field_notes(kind))
    assert isinstance(shape, shapes.DataclassType)
    return [Setting(part.name, part.default, _allowed(part.type), notes.get(part.name, "")) for part in shape.fields]


def overview() -> str:
    lines, defaults = [], {member.name for member in DEFAULT_ENSEMBLE}
    for name in DETECTORS:
        method = inspect.getdoc(detector_class(name)) or ""
        lines += _entry(f"{'*' if name in defaults else ' '} {name}", method.partition("\n\n")[0])
        lines += _entry("", " ".join(str(setting).lower() for setting in settings_of(name)))
    rivers = ", ".join(name.removeprefix(RIVER_PREFIX) for name in river_detectors())
    lines += _entry(f"  {RIVER_PREFIX}NAME", f"One of river's: {rivers}.")
    lines += _entry("  package.module:Class", "Your own, with the methods of river, scikit-learn or oddflow.")
    closing = "* In the default ensemble. Choose with --detector NAME; `oddflow detectors NAME` explains the settings."
    return "\n".join([*lines, "", closing])


def details(name: str) -> str:
    """Return the method in prose, and its settings as a table for the config file."""
    if is_external(name):
        factory = factory_of(name)
        summary = (inspect.getdoc(factory) or "").partition("\n\n")[0]
        arguments = (
            f"The keys are the arguments of {factory.__name__}: {', '.join(inspect.signature(factory).parameters)}"
        )
        return "\n".join([*_comment(summary), *_comment(arguments), f"[tuning.{json.dumps(name)}]"])
    lines = [line for part in (inspect.getdoc(detector_class(name)) or "").split("\n\n") for line in _comment(part)]
    lines.append(f"[tuning.{name}]")
    for setting in settings_of(name):
        lines += _comment(f"{setting.note} ({setting.allowed})".strip())
        lines.append(
            f"# {setting.name} =" if setting.default is None else f"{setting.name} = {json.dumps(setting.default)}"
        )
    return "\n".join(lines)


def _entry(title: str, text: str) -> list[str]:
    return textwrap.wrap(text, _WIDTH, initial_indent=title.ljust(len(_INDENT)), subsequent_indent=_INDENT)


def _comment(text: str) -> list[str]:
    return textwrap.wrap(text, _WIDTH, initial_indent="# ", subsequent_indent="# ")


def _field_notes(kind: type) -> Iterator[tuple[str, str]]:
    """Yield the string under each field, which Python keeps nowhere but in the source."""
    for ancestor in filter(dataclasses.is_dataclass, reversed(kind.__mro__)):
        definition: Any = ast.parse(inspect.getsource(ancestor)).body[0]
        for pair in itertools.pairwise(definition.body):
            match pair:
                case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(note))):
                    yield name, note


def _allowed(shape: shapes.Type) -> str:
    match shape:
        case shapes.UnionType():
            return ", or ".join(_allowed(part) for part in shape.types if not isinstance(part, shapes.NoneType))
        case shapes.LiteralType():
            return " or ".join(map(json.dumps, shape.values))
        case shapes.IntType() | shapes.FloatType():
            bounds = {"from": shape.ge, "above": shape.gt, "up to": shape.le, "below": shape.lt}
            return ", ".join(f"{word} {bound:g}" for word, bound in bounds.items() if bound is not None)
    return "true or false"
