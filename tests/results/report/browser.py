"""Headless Chromium, for pages on disk."""

import json
import os

from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import WebDriverWait

_FLAGS = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--window-size=1360,1000"),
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

    def _requests(self):
        events = (json.loads(entry["message"])["message"] for entry in self.driver.get_log("performance"))
        return [event["params"]["request"]["url"] for event in events if event["method"] == "Network.requestWillBeSent"]
