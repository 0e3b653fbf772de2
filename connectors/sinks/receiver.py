"""The HTTP server behind a webhook's address."""

import base64
import http.client
import os
import re
import urllib.error
import urllib.parse
import urllib.request
from typing import NamedTuple

import msgspec

from oddflow.connectors.sinks import alertmanager
from oddflow.core.errors import UsageError

_PASSING_STATUSES = (408, 425, 429)
_LONGEST_PAUSE_SECONDS = 60


class Failure(NamedTuple):
    cause: str
    is_final: bool = False
    pause: float | None = None
    """The seconds that the server asked us to wait."""


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """Following one would turn the post into a get, and hand our authorization to another host."""

    def redirect_request(self, *_: object) -> None:
        return None


class Receiver:
    def __init__(self, url: str, format: str | None, timeout: float) -> None:
        """The address is a secret, so messages name only its host."""
        try:
            parts = urllib.parse.urlsplit(url)
            is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            is_valid = False
        if not is_valid or not re.fullmatch("[!-~]+", url):
            raise UsageError("the webhook must be an http:// or https:// address, in ASCII and without spaces")
        self.format = format or ("slack" if parts.hostname == "hooks.slack.com" else "json")
        if format == "alertmanager":
            parts = parts._replace(path=parts.path.rstrip("/").removesuffix(alertmanager.PATH) + alertmanager.PATH)
        login, _, self.name = parts.netloc.rpartition("@")
        self._url = parts._replace(netloc=self.name).geturl()
        self._headers = {"Content-Type": "application/json", "User-Agent": "oddflow"}
        basic = login and f"Basic {base64.b64encode(urllib.parse.unquote_to_bytes(login)).decode()}"
        if authorization := basic or os.environ.get("ODDFLOW_WEBHOOK_AUTHORIZATION", "").strip():
            if not re.fullmatch("[ -~]+", authorization):
                raise UsageError("ODDFLOW_WEBHOOK_AUTHORIZATION must be one line of ASCII")
            self._headers["Authorization"] = authorization
        self._timeout = timeout
        self._opener = urllib.request.build_opener(_NoRedirects)

    def post(self, body: object) -> Failure | None:
        request = urllib.request.Request(self._url, msgspec.json.encode(body), self._headers)
        try:
            self._opener.open(request, timeout=self._timeout).close()
        except urllib.error.HTTPError as error:
            error.close()
            asked = error.headers.get("Retry-After", "")
            pause = min(float(asked), _LONGEST_PAUSE_SECONDS) if asked.isdecimal() else None
            return Failure(f"it answered {error.code}", error.code < 500 and error.code not in _PASSING_STATUSES, pause)
        except (OSError, ValueError, http.client.HTTPException) as error:
            cause = error.reason if isinstance(error, urllib.error.URLError) else error
            return Failure(getattr(cause, "strerror", None) or "it gave no proper answer in time")
        return None
