"""Headless Firefox, for pages on disk. Debian has no geckodriver, so this speaks WebDriver BiDi itself."""

import contextlib
import itertools
import json
import re
import subprocess

from websocket import create_connection

# With no name resolved, the browser reaches nothing beyond files and the loopback address.
_PREFERENCES = 'user_pref("network.dns.disabled", true);\n'


class Firefox:
    def __init__(self, socket):
        self._socket, self._ids = socket, itertools.count(1)
        self.complaints = []
        self._send("session.new", capabilities={})
        self._send("session.subscribe", events=["log.entryAdded"])
        self._context = self._send("browsingContext.create", type="tab")["context"]
        self._send("browsingContext.setViewport", context=self._context, viewport={"width": 1360, "height": 1000})

    def open(self, path):
        self._send("browsingContext.navigate", context=self._context, url=path.as_uri(), wait="complete")
        return self.wait("document.body.dataset.state")

    def value(self, expression):
        target = {"context": self._context}
        script = f"Promise.resolve({expression}).then(JSON.stringify)"
        return json.loads(
            self._send("script.evaluate", expression=script, target=target, awaitPromise=True)["result"]["value"]
        )

    def wait(self, expression):
        return self.value(
            f"new Promise(function look(end) {{ ({expression}) ? end({expression}) : setTimeout(look, 50, end) }})"
        )

    def click(self, selector):
        box = self.value(f"document.querySelector({json.dumps(selector)}).getBoundingClientRect()")
        move = {
            "type": "pointerMove",
            "x": round(box["x"] + box["width"] / 2),
            "y": round(box["y"] + box["height"] / 2),
        }
        self._perform("pointer", [move, *({"type": step, "button": 0} for step in ("pointerDown", "pointerUp"))])

    def press(self, keys):
        self._perform("key", [{"type": step, "value": key} for key in keys for step in ("keyDown", "keyUp")])

    def _perform(self, device, actions):
        self._send(
            "input.performActions", context=self._context, actions=[{"type": device, "id": device, "actions": actions}]
        )

    def _send(self, method, **parameters):
        self._socket.send(json.dumps({"id": next(self._ids), "method": method, "params": parameters}))
        while (answer := json.loads(self._socket.recv()))["type"] == "event":
            if answer["params"]["level"] == "error":
                self.complaints.append(answer["params"]["text"])
        assert answer["type"] == "success", answer
        return answer["result"]


@contextlib.contextmanager
def started(program, profile):
    (profile / "user.js").write_text(_PREFERENCES)
    command = [program, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = next(found[0] for line in process.stderr if (found := re.search(r"ws://\S+", line)))
            with contextlib.closing(
                create_connection(f"{address}/session", timeout=120, suppress_origin=True)
            ) as socket:
                yield Firefox(socket)
        finally:
            process.terminate()
