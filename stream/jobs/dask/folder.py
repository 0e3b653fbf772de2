"""The output of a cluster: a folder with one part for each partition, and a marker once all are there."""

import contextlib
import re
from collections.abc import Sequence
from pathlib import Path

from oddflow.connectors.sinks.outputs import choose_format
from oddflow.connectors.storage.destination import Destination, explained, is_stream, target_of
from oddflow.connectors.storage.durable import is_draft, part_name
from oddflow.connectors.storage.locations import Location
from oddflow.connectors.storage.locks import locked
from oddflow.connectors.storage.streams import COMPRESSED_SUFFIXES
from oddflow.core.errors import UsageError
from oddflow.run.paths import identity

_MARKER = "_SUCCESS"
_OURS = re.compile(rf"part-\d{{6,}}\.[a-z.24]+|{_MARKER}|\..*")


class OutputFolder:
    def __init__(self, output: str | None, to: str | None, inputs: Sequence[Location]) -> None:
        folder = target_of(output)
        if folder is None or is_stream(folder):
            raise UsageError("workers write a folder of parts; name it with -o, or ask for --top")
        self._folder = folder.absolute() if isinstance(folder, Path) else folder
        self.format = choose_format(folder, to)
        if self.format == "text":
            raise UsageError("workers write no text view; choose another format, or ask for --top")
        self._suffix = f".{self.format}{folder.suffix * (folder.suffix.lower() in COMPRESSED_SUFFIXES)}".lower()
        with explained(str(folder)):
            if folder.is_file():
                raise UsageError(f"workers write a folder of parts, and {folder} is a file")
            folder.mkdir(exist_ok=True)
            Destination(self._folder / _MARKER, is_part=True).close()
            read = {identity(file, 0) for file in inputs}
            for file in self._files():
                if identity(file, 1) in read:
                    raise UsageError(f"the output, {folder}, is also an input")
                if not _OURS.fullmatch(file.name):
                    raise UsageError(f"{folder} holds {file.name}, which is no part of an output; name another folder")

    def locked(self) -> contextlib.AbstractContextManager[None]:
        return locked(self._folder) if isinstance(self._folder, Path) else contextlib.nullcontext()

    def part(self, number: int) -> Location:
        return self._folder / part_name(number, self._suffix)

    def clear(self) -> None:
        """The marker goes first, so that it never vouches for parts of two runs."""
        with explained(str(self._folder)):
            (self._folder / _MARKER).unlink(missing_ok=True)
            for file in self._files():
                if file.name.startswith("part-"):
                    file.unlink()

    def finish(self) -> None:
        with (
            explained(str(self._folder)),
            contextlib.closing(Destination(self._folder / _MARKER, is_part=True)) as marker,
        ):
            for file in filter(is_draft, self._files()):  # Of workers that were killed.
                file.unlink(missing_ok=True)
            marker.publish(marker.new_draft())

    def _files(self) -> list[Location]:
        return list(self._folder.iterdir())
