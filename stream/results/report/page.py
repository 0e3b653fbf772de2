"""One HTML file that holds its data, its scripts and the charting library, and may fetch nothing."""

import base64
import functools
import gzip
import hashlib
import html
import math
import sys
from collections.abc import Sequence
from importlib import metadata, resources
from pathlib import PurePath
from string import Template

import msgspec
import numpy as np

from oddflow.connectors.storage.destination import check_writable, target_of, write_whole
from oddflow.connectors.storage.locations import Location
from oddflow.core.arrays import Doubles
from oddflow.core.errors import UsageError

_LEVELS_BETWEEN_QUARTILES = 300


def check_target(path: str | None) -> None:
    """Refuse, before any work is done, a place where the page cannot or should not go. None and `-` are stdout."""
    target = target_of(path)
    if target is None and sys.stdout.isatty():
        raise UsageError("the report is a web page; name a file, such as -o report.html")
    # A data file in this place is most likely a slip, as in `--report a.csv b.csv`.
    if target and target.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"the report is a web page, so its name must end in .html: {target}")
    check_writable(path or "-")


def write_page(
    path: str | None, parts: Sequence[str], title: str, summary: str, data: object, details: object = None
) -> None:
    """Write a page from the files in this folder that `parts` names: its body, its styles and its scripts, in order.

    They follow page.css and page.js, and the last script calls `start`. `details` are stored compressed.
    """
    body, style, script = (
        "".join(_resource(name) for name in ("page.css", "page.js", *parts) if name.endswith(suffix))
        for suffix in (".html", ".css", ".js")
    )
    library, library_digest = _library()
    page = Template(_resource("page.html")).substitute(
        title=html.escape(title),
        summary=html.escape(summary),
        version=metadata.version("oddflow"),
        style=style,
        body=body,
        # Without a `<`, nothing in the data can end its element or open a comment.
        data=msgspec.json.encode(data).decode().replace("<", "\\u003c"),
        details=_packed(msgspec.json.encode(details)),
        library=library,
        script=script,
        allowed_scripts=f"'sha256-{_digest(script.encode())}' 'sha256-{library_digest}'",
    )
    write_whole(path or "-", page.encode(errors="replace"))


def named_inputs(inputs: Sequence[Location | PurePath]) -> str:
    """Name the data for a title, without the folders, which are nobody else's business."""
    first = "stdin" if not inputs or inputs[0].name == "-" else inputs[0].name
    return first if len(inputs) < 2 else f"{first} and {len(inputs) - 1:,} more"


def shortened(text: str, longest: int) -> str:
    return text if len(text) <= longest else text[: longest - 1] + "…"


def rounded(values: Doubles, like: Doubles | None = None) -> list[float]:
    """Return the values with the digits that a chart of them, or of those `like` them, can show. NaN becomes null."""
    scale = values if like is None else like
    known = np.sort(scale[~np.isnan(scale)])
    spread = float(known[len(known) * 3 // 4]) - float(known[len(known) // 4]) if len(known) else 0
    if not 1e-15 < spread < 1e15 or (np.abs(values) > 1e200).any():
        return list(values.tolist())
    return list(values.round(math.ceil(math.log10(_LEVELS_BETWEEN_QUARTILES / spread))).tolist())


@functools.cache
def _library() -> tuple[str, str]:
    code = resources.files("plotly").joinpath("package_data/plotly.min.js").read_bytes()
    return _packed(code), _digest(code)


def _resource(name: str) -> str:
    return resources.files("oddflow.results.report").joinpath(name).read_text(encoding="utf-8")


def _packed(content: bytes) -> str:
    return base64.b64encode(gzip.compress(content, compresslevel=4, mtime=0)).decode()


def _digest(code: bytes) -> str:
    return base64.b64encode(hashlib.sha256(code).digest()).decode()
