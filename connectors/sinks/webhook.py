"""Posts incidents from a thread of its own, so that a dead server never stops the scoring."""

import base64
import collections
import html
import http.client
import os
import re
import threading
import time
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Iterable
from typing import Any

import msgspec

from oddflow.core.errors import UsageError
from oddflow.core.log import log

type Event = dict[str, Any]

MOST_WAITING = 1000
_PAUSES = (0.5, 1, 4, 15)
"""Seconds before each further attempt."""
_LONGEST_PAUSE_SECONDS = 60
_PASSING_STATUSES = (408, 425, 429)


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """Following one would turn the post into a get, and hand our authorization to another host."""

    def redirect_request(self, *_: object) -> None:
        return None


class Webhook:
    def __init__(self, url: str, form: str | None, timeout: float) -> None:
        """The address is a secret, so messages name only its host."""
        try:
            parts = urllib.parse.urlsplit(url)
            is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            is_valid = False
        if not is_valid or not re.fullmatch("[!-~]+", url):
            raise UsageError("the webhook must be an http:// or https:// address, in ASCII and without spaces")
        login, _, self.name = parts.netloc.rpartition("@")
        self._url = parts._replace(netloc=self.name).geturl()
        self._headers = {"Content-Type": "application/json", "User-Agent": "oddflow"}
        basic = login and f"Basic {base64.b64encode(urllib.parse.unquote_to_bytes(login)).decode()}"
        if authorization := basic or os.environ.get("ODDFLOW_WEBHOOK_AUTHORIZATION", "").strip():
            if not re.fullmatch("[ -~]+", authorization):
                raise UsageError("ODDFLOW_WEBHOOK_AUTHORIZATION must be one line of ASCII")
            self._headers["Authorization"] = authorization
        self._for_slack = form == "slack" or (form is None and parts.hostname == "hooks.slack.com")
        self._timeout = timeout
        self._opener = urllib.request.build_opener(_NoRedirects)
        self._changed = threading.Condition()
        self._queue: collections.deque[Event] = collections.deque()
        """The first is being posted."""
        self.delivered = self.dropped = 0
        self._is_dropping = False
        threading.Thread(target=self._work, name="oddflow-webhook", daemon=True).start()

    def send(self, events: Iterable[Event]) -> None:
        with self._changed:
            for event in events:
                if len(self._queue) == MOST_WAITING:
                    del self._queue[1]
                    self._drop(f"{MOST_WAITING:,} are waiting")
                self._queue.append(event)
            self._changed.notify_all()

    def waiting(self) -> list[Event]:
        with self._changed:
            return list(self._queue)

    def drain(self, seconds: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._queue, seconds)

    def _work(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._queue)
                event = self._queue[0]
            failure = self._deliver(msgspec.json.encode({"text": slack_text(event)} if self._for_slack else event))
            with self._changed:
                self._queue.popleft()
                if failure:
                    self._drop(failure)
                else:
                    self.delivered, self._is_dropping = self.delivered + 1, self._is_dropping and bool(self._queue)
                self._changed.notify_all()

    def _deliver(self, body: bytes) -> str | None:
        """Return why it failed in the end."""
        for pause in (*_PAUSES, 0):
            try:
                self._opener.open(urllib.request.Request(self._url, body, self._headers), timeout=self._timeout).close()
                return None
            except urllib.error.HTTPError as error:
                error.close()
                failure, asked = f"it answered {error.code}", error.headers.get("Retry-After", "")
                if error.code < 500 and error.code not in _PASSING_STATUSES:
                    break
                if pause and asked.isdecimal():
                    pause = min(float(asked), _LONGEST_PAUSE_SECONDS)
            except (OSError, ValueError, http.client.HTTPException) as error:
                cause = error.reason if isinstance(error, urllib.error.URLError) else error
                failure = getattr(cause, "strerror", None) or "it gave no proper answer in time"
            time.sleep(pause)
        return failure

    def _drop(self, cause: str) -> None:
        self.dropped += 1
        if not self._is_dropping:
            log.warning(f"the webhook at {self.name} misses events: {cause}")
        self._is_dropping = True


def slack_text(event: Event) -> str:
    """Words from the data are escaped and set as code, so that they can neither mention anyone nor become a link."""

    def quoted(text: str) -> str:
        return "`" + html.escape(" ".join(text[:1000].replace("`", "'").split()), quote=False) + "`"

    subject = f"Incident {event['incident']}" if event["incident"] else "Silence"
    where = f" for {quoted(event['key'])}" if event["key"] else ""
    score = f", score {event['peak_score']:.1f}" if event["peak_score"] else ""
    if event["event"] == "open":
        return f":rotating_light: {subject} opened{where}{score}: {quoted(event['reason'] or event['kind'])}"
    count = f", {event['count']:,} flagged" if event["count"] else ""
    return f":white_check_mark: {subject} closed{where}{count}{score}"
