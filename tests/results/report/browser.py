"""Headless Chromium, for pages on disk."""

import contextlib
import json
import os

from selenium import webdriver
from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import WebDriverWait

_FLAGS = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--window-size=1360,1000"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1",
)


class Browser:
    def __init__(self, chromium, chromedriver):
        options = webdriver.ChromeOptions()
        options.binary_location = chromium
        for flag in _FLAGS + ("--no-sandbox",) * (os.geteuid() == 0):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
        self.driver = webdriver.Chrome(options, webdriver.ChromeService(chromedriver))
        # Far from UTC, so that a time shifted to the reader's zone shows.
        self.driver.execute_cdp_cmd("Emulation.setTimezoneOverride", {"timezoneId": "Asia/Tokyo"})

    def open(self, path):
        """Load a page until it is drawn. It must log no error and ask for nothing but itself."""
        self.complaints(), self._requests()
        self.driver.get(path.as_uri())
        assert self.wait(lambda: self.run("return document.body.dataset.state")) == "ready", self.complaints()
        assert self.complaints() == []
        assert [url for url in self._requests() if not url.startswith("data:")] == [path.as_uri()]
        return self

    def complaints(self):
        """Return the errors since the last call, which include whatever the page's security policy blocked."""
        return [entry["message"] for entry in self.driver.get_log("browser") if entry["level"] == "SEVERE"]

    def wait(self, condition):
        return WebDriverWait(self.driver, 120, poll_frequency=0.05).until(lambda _: condition())

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        return self.run("return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)", selector)

    def traces(self, selector):
        return self.run("return document.querySelector(arguments[0]).data", selector)

    def trace(self, selector, name):
        return next(trace for trace in self.traces(selector) if trace.get("name") == name)

    def centres(self, selector):
        """Return where the middle of each element is in the window."""
        boxes = self.run(
            "return [...document.querySelectorAll(arguments[0])].map(e => e.getBoundingClientRect())", selector
        )
        return [(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2) for box in boxes]

    def point_at(self, x, y, *, click=False):
        actions = ActionChains(self.driver, duration=0)
        actions.w3c_actions.pointer_action.move_to_location(round(x), round(y))
        (actions.click() if click else actions).perform()

    def press(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()

    def search(self, text):
        """As if pasted over what was there, which draws the list once."""
        self.run("const field = document.getElementById('search'); field.focus(); field.select()")
        self.driver.execute_cdp_cmd("Input.insertText", {"text": text})

    def is_in_view(self, selector):
        box = self.run("return document.querySelector(arguments[0]).getBoundingClientRect()", selector)
        return box["top"] >= 0 and box["bottom"] <= self.run("return innerHeight")

    @contextlib.contextmanager
    def as_phone(self):
        command = self.driver.execute_cdp_cmd
        command(
            "Emulation.setDeviceMetricsOverride", {"width": 375, "height": 740, "deviceScaleFactor": 1, "mobile": True}
        )
        command("Emulation.setTouchEmulationEnabled", {"enabled": True})
        try:
            yield
        finally:
            command("Emulation.setTouchEmulationEnabled", {"enabled": False})
            command("Emulation.clearDeviceMetricsOverride", {})

    def touch(self, *points):
        """Put a finger down at the first point, and draw it through the others."""
        for place, (x, y) in enumerate(points):
            step = {"type": "touchMove" if place else "touchStart", "touchPoints": [{"x": x, "y": y}]}
            self.driver.execute_cdp_cmd("Input.dispatchTouchEvent", step)
        self.driver.execute_cdp_cmd("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    def _requests(self):
        events = (json.loads(entry["message"])["message"] for entry in self.driver.get_log("performance"))
        return [event["params"]["request"]["url"] for event in events if event["method"] == "Network.requestWillBeSent"]
