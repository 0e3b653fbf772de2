"""What a name on the command line stands for: a local path, or an object behind a URL."""

import contextlib
import functools
import os
import re
import secrets
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlencode

import pyarrow as pa

from oddflow.core.errors import UsageError, install_hint

_SCHEME = r"[A-Za-z][\w+.-]+://"
# People paste keys as they are, with any `/` and `@`. Only digits after the colon are a port.
_USER = r"(?:[^/:]*:(?!\d{1,5}/)[^@]*|[^/@]*)@(?:[^/@]*@)*"
_QUERY = r"\?[\w.-]+=.*"
_URL = re.compile(rf"(?P<scheme>{_SCHEME})(?P<user>{_USER})?(?P<rest>.*?)(?P<query>{_QUERY})?", re.DOTALL)
_ARROW_SCHEMES = ("file", "s3", "gs", "gcs", "abfs", "abfss", "hdfs", "viewfs")
_MOST_S3_BYTES = 10_000 * (10 << 20)  # S3 takes 10,000 parts, and pyarrow has no setting for their size.
_PUBLIC_OPTIONS = ("endpoint_override", "region", "scheme")


def locate(name: str) -> Location:
    url = _URL.fullmatch(name)
    if url is None:
        return Path(name).expanduser()
    if url["scheme"] == "file://":
        return Path(unquote(url["rest"]).removeprefix("localhost"))
    return Remote(shown(name).rstrip("/"), name, _connect(name)[1].rstrip("/"))


def shown(name: str) -> str:
    """A name without the credentials and options that a URL may hold."""
    return "::".join(map(_public, re.split(rf"::(?={_SCHEME})", name)))


def _public(link: str) -> str:
    if url := _URL.fullmatch(link):
        is_container = url["scheme"].startswith("abfs") and re.fullmatch(r"[\w-]+@", url["user"] or "")
        return url["scheme"] + (url["user"] if is_container else "") + url["rest"]
    return link


def open_file(location: Location) -> pa.NativeFile:
    return pa.OSFile(os.fsencode(location)) if isinstance(location, Path) else location.open_file()


def cause_of(error: BaseException, location: Location | None = None) -> str:
    """What went wrong, in a few words."""
    number = getattr(error, "errno", None)
    cause = os.strerror(number) if number and number > 0 else str(error)
    return (_scrubbed(cause, location.url) if isinstance(location, Remote) else cause).partition("\n")[0]


@dataclass(frozen=True)
class Remote:
    """The few operations of a `Path` that readers and writers need. Every failure is an `OSError`."""

    label: str
    url: str = field(repr=False, compare=False)
    """Names the file system, with any credentials. Each process makes its own connection."""
    path: str = field(repr=False, compare=False)
    size: int | None = field(default=None, compare=False)
    modified: int = field(default=0, compare=False)
    """Both are known for the files of a listing."""

    def __str__(self) -> str:
        return self.label

    def __truediv__(self, name: str) -> Remote:
        return Remote(f"{self.label}/{name}", self.url, f"{self.path}/{name}".removeprefix("/" * (not self.path)))

    @property
    def name(self) -> str:
        return PurePosixPath(self.label.partition("::")[0]).name

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix

    @property
    def parent(self) -> Remote:
        return Remote(self.label.rpartition("/")[0], self.url, self.path.rpartition("/")[0])

    def with_name(self, name: str) -> Remote:
        return self.parent / name

    def is_dir(self) -> bool:
        return bool(self._info().type.name == "Directory")

    def is_file(self) -> bool:
        return bool(self._info().is_file)

    def files(self, *, recursive: bool) -> list[Remote]:
        """This file, or else those in this folder."""
        from pyarrow.fs import FileSelector

        if (info := self._info()).is_file:
            return [replace(self, size=info.size, modified=info.mtime_ns or 0)]
        with self._system() as system:
            found = system.get_file_info(FileSelector(self.path, allow_not_found=True, recursive=recursive))
        names = {info.path.lstrip("/").removeprefix(self.path.lstrip("/")).lstrip("/"): info for info in found}
        files = ((self / name, info) for name, info in names.items() if info.is_file)
        return [replace(file, size=info.size, modified=info.mtime_ns or 0) for file, info in files]

    def iterdir(self) -> list[Remote]:
        return self.files(recursive=False)

    def mkdir(self, *, exist_ok: bool) -> None:
        with self._system() as system:
            if not _is_object_store(system):
                system.create_dir(self.path)

    def unlink(self, *, missing_ok: bool = True) -> None:
        with contextlib.suppress(FileNotFoundError), self._system() as system:
            system.delete_file(self.path)

    def open_file(self) -> pa.NativeFile:
        with self._system() as system:
            return system.open_input_file(self.path)

    def check_reachable(self) -> None:
        """A missing bucket or a dead server should not be found out after the work. Keys may be for writing only."""
        with self._system() as system:
            folder = self.path.partition("/")[0] if _is_object_store(system) else self.parent.path
            try:
                if folder and system.get_file_info(folder).type.name == "NotFound":
                    raise OSError(f"there is no bucket or folder {folder}")
            except OSError as error:
                if "DENIED" not in str(error):
                    raise

    def upload(self, source: Path) -> None:
        """An object store shows an object only once it is whole. Elsewhere that takes a rename."""
        from pyarrow.fs import LocalFileSystem, copy_files

        with self._system() as system:
            if system.type_name == "s3" and source.stat().st_size > _MOST_S3_BYTES:
                raise OSError("one object can have at most 97 GiB; write a folder of parts with --workers")
            draft = self if _is_object_store(system) else self.with_name(draft_name())
            copy_files(str(source), draft.path, source_filesystem=LocalFileSystem(), destination_filesystem=system)
            if draft is not self:
                try:
                    system.move(draft.path, self.path)
                except NotImplementedError:  # Azure renames only in accounts with a hierarchical namespace.
                    system.copy_file(draft.path, self.path)
                    system.delete_file(draft.path)

    def _info(self) -> Any:
        with self._system() as system:
            return system.get_file_info(self.path)

    @contextlib.contextmanager
    def _system(self) -> Iterator[Any]:
        try:
            yield _connect(self.url)[0]
        except FileNotFoundError:
            raise FileNotFoundError(2, "No such file or directory", self.label) from None
        except Exception as error:  # Each of fsspec's file systems has errors of its own.
            raise OSError(cause_of(error, self) or type(error).__name__) from None


type Location = Path | Remote


def draft_name() -> str:
    return f".oddflow-{secrets.token_hex(6)}.part"


def _is_object_store(system: Any) -> bool:
    return system.type_name in ("s3", "gcs")


@functools.cache
def _connect(name: str) -> tuple[Any, str]:
    from pyarrow import fs

    url = _URL.fullmatch(name)
    assert url
    scheme = url["scheme"].lower().removesuffix("://").replace("s3a", "s3")
    try:
        if scheme in _ARROW_SCHEMES:
            return fs.FileSystem.from_uri(_for_arrow(scheme, url))  # type: ignore[no-any-return]
        import fsspec

        system, path = fsspec.url_to_fs(name)
        return fs.PyFileSystem(fs.FSSpecHandler(system)), path
    except Exception as error:
        lacks_fsspec = isinstance(error, ModuleNotFoundError) and error.name == "fsspec"
        cause = f"it takes fsspec; {install_hint('fsspec')}" if lacks_fsspec else _scrubbed(str(error), name)
        raise UsageError(f"cannot open {shown(name)}: {cause}") from None


def credentials_of(location: Remote) -> dict[str, str]:
    """The options of its URL, and any `user` and `password`."""
    url = _URL.fullmatch(location.url)
    assert url
    user = unquote((url["user"] or "@")[:-1])
    return _options("s3", url) | (dict(zip(("user", "password"), user.split(":", 1), strict=False)) if user else {})


def _options(scheme: str, url: re.Match[str]) -> dict[str, str]:
    """The endpoint is also taken from where the AWS tools take it."""
    options = dict(parse_qsl((url["query"] or "")[1:]))
    if scheme == "s3" and (endpoint := os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")):
        options.setdefault("endpoint_override", endpoint)
    if scheme == "s3" and "endpoint_override" in options:
        options.setdefault("region", os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION", "us-east-1"))
    return options


def _for_arrow(scheme: str, url: re.Match[str]) -> str:
    """The URL with its escapes. Paths are taken literally."""
    options = _options(scheme, url)
    user = quote(unquote(url["user"][:-1]), safe=":") + "@" if url["user"] else ""
    return f"{scheme}://{user}{quote(url['rest'], safe='/:')}{'?' * bool(options)}{urlencode(options)}"


def _scrubbed(text: str, name: str) -> str:
    """Libraries quote URLs in their messages, in one spelling or another."""
    for url in filter(None, map(_URL.fullmatch, name.split("::"))):
        options = (option.partition("=") for option in (url["query"] or "?")[1:].split("&"))
        hidden = [*(url["user"] or "@")[:-1].split(":", 1), *(v for k, _, v in options if k not in _PUBLIC_OPTIONS)]
        for secret in filter(None, hidden):
            for spelling in (secret, unquote(secret), quote(unquote(secret), safe="")):
                text = re.sub(rf"(?<![A-Za-z0-9]){re.escape(spelling)}(?![A-Za-z0-9])", "***", text)
    return text
