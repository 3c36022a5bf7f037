"""Chromium through Playwright, and Firefox through geckodriver.

Playwright drives only its own build of Firefox, so `Firefox` gives a stock one the few calls of a
Playwright context and page that the tests in both browsers use.
"""

import os
import shutil
import socket
import subprocess
from contextlib import contextmanager

import requests
from playwright.sync_api import sync_playwright

from tests.support.project import wait_until

KEYS = {"Tab": "\ue004", "Enter": "\ue007", "ArrowLeft": "\ue012", "ArrowUp": "\ue013"}
KEYS |= {"ArrowRight": "\ue014", "ArrowDown": "\ue015"}


@contextmanager
def chromium():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "Chromium is not on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, timeout=120_000)


@contextmanager
def firefox(program, home):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    env = {"PATH": os.environ["PATH"], "HOME": str(home), "TMPDIR": str(home)}
    driver = subprocess.Popen(["geckodriver", f"--port={port}", "--log=error"], env=env)
    try:
        wait_until(lambda: _listens(port))
        browser = Firefox(f"http://127.0.0.1:{port}/session", program)
        try:
            yield browser
        finally:
            browser.send("", method="DELETE")
    finally:
        driver.terminate()
        driver.wait()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Firefox:
    def __init__(self, address, program):
        self.address = address
        self.http = requests.Session()
        self.http.trust_env = False
        wanted = {"moz:firefoxOptions": {"binary": program, "args": ["-headless"]}}
        self.address += "/" + self.send("", capabilities={"alwaysMatch": wanted})["sessionId"]
        self.current = self.first = self.send("/window", method="GET")

    def send(self, path, method="POST", **body):
        body = body if method == "POST" else None
        reply = self.http.request(method, self.address + path, json=body, timeout=120)
        assert reply.ok, reply.text
        return reply.json()["value"]

    def switch(self, handle):
        if handle != self.current:
            self.send("/window", handle=handle)
            self.current = handle

    def new_page(self):
        self.switch(self.first)
        return FirefoxPage(self, self.send("/window/new", type="tab")["handle"])


class FirefoxPage:
    def __init__(self, browser, handle):
        self.browser, self.handle = browser, handle
        self.keyboard = self

    def _send(self, path, method="POST", **body):
        self.browser.switch(self.handle)
        return self.browser.send(path, method, **body)

    def goto(self, url):
        self._send("/url", url=url)

    def reload(self):
        self._send("/refresh")

    def go_back(self):
        self._send("/back")

    def close(self):
        self._send("/window", "DELETE")

    def set_viewport_size(self, size):
        """A window has a least width, which is above a phone's."""
        frame = self.evaluate("outerHeight - innerHeight")
        self._send("/window/rect", width=size["width"], height=size["height"] + frame)

    def evaluate(self, expression):
        return self._send("/execute/sync", script="return eval(arguments[0])", args=[expression])

    def click(self, selector):
        [element] = self._send("/element", using="css selector", value=selector).values()
        self._send(f"/element/{element}/click")

    def press(self, key):
        self.type(KEYS.get(key, key))

    def type(self, text):
        strokes = [{"type": kind, "value": key} for key in text for kind in ("keyDown", "keyUp")]
        self._send("/actions", actions=[{"type": "key", "id": "keys", "actions": strokes}])
