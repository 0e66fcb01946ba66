"""Real Chromium, driven through chromedriver on loopback with the WebDriver protocol."""

import base64
import http.client
import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from harness import TIMEOUT, need, wait_until

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
         "--disable-background-networking", "--disable-component-update", "--disable-sync"]
ENTER, ESCAPE, BACKSPACE, CONTROL, SHIFT = "\ue007", "\ue00c", "\ue003", "\ue009", "\ue008"
LEFT, UP, RIGHT, DOWN = "\ue012", "\ue013", "\ue014", "\ue015"
TAB, END, HOME = "\ue004", "\ue010", "\ue011"


class BrowserError(AssertionError):
    pass


class Browser:
    """Use it in a `with`, or call close(). Skips the test where Chromium is not installed.

    A target is a CSS selector, meaning the middle of that element, or (x, y) in the viewport.
    """

    def __init__(self, width=1280, height=900):
        need("chromium", "chromedriver")
        self.folder = Path(tempfile.mkdtemp(prefix="wick-browser-"))
        self.session = ""
        log = self.folder / "driver.log"
        with open(log, "w") as output:
            self.driver = subprocess.Popen(
                ["chromedriver", "--port=0"], stdin=subprocess.DEVNULL, stdout=output,
                stderr=subprocess.STDOUT, start_new_session=True,
                env={**os.environ, "TMPDIR": str(self.folder)})
        try:
            self.port = int(wait_until(
                lambda: re.search(r"successfully on port (\d+)\.", log.read_text()),
                lambda: f"chromedriver to start: {log.read_text()}")[1])
            self._start_session()
            self.resize(width, height)
        except BaseException:
            self.close()
            raise

    def _start_session(self):
        flags = [*FLAGS, f"--user-data-dir={self.folder / 'profile'}"]
        if os.geteuid() == 0:
            flags.append("--no-sandbox")
        wanted = {"goog:chromeOptions": {"binary": shutil.which("chromium"), "args": flags},
                  "goog:loggingPrefs": {"browser": "ALL"}, "timeouts": {"script": TIMEOUT * 1000}}
        started = self.request("POST", "/session", {"capabilities": {"alwaysMatch": wanted}})
        self.session = f"/session/{started['sessionId']}"

    def close(self):
        try:
            if self.session:
                self.request("DELETE", "")
        finally:
            self.session = ""
            if self.driver.returncode is None:
                os.killpg(self.driver.pid, signal.SIGKILL)
                self.driver.wait()
            shutil.rmtree(self.folder, ignore_errors=True)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def request(self, method, path, body=None):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=TIMEOUT)
        try:
            connection.request(method, self.session + path,
                               None if body is None else json.dumps(body),
                               {"Content-Type": "application/json"})
            response = connection.getresponse()
            value = json.load(response)["value"]
        finally:
            connection.close()
        if response.status != 200:
            raise BrowserError(f"{path}: {value['message']}")
        return value

    def devtools(self, command, **parameters):
        return self.request("POST", "/goog/cdp/execute", {"cmd": command, "params": parameters})

    def resize(self, width, height):
        self.devtools("Emulation.setDeviceMetricsOverride", width=width, height=height,
                      deviceScaleFactor=1, mobile=False)

    def open(self, page, suffix=""):
        """Load a file or a URL afresh. SUFFIX is a query or a fragment."""
        url = page if "://" in str(page) else Path(page).resolve().as_uri()
        self.request("POST", "/url", {"url": "about:blank"})
        self.request("POST", "/url", {"url": url + suffix})

    def address(self):
        return self.evaluate("return location.href")

    def go(self, direction):
        """Press "back" or "forward"."""
        before = self.address()
        self.request("POST", f"/{direction}", {})
        wait_until(lambda: self.address() != before, "another address")
        self.settle()

    def evaluate(self, script, *arguments):
        """Run a function's body, which sees `arguments`. A promise that it returns is awaited."""
        return self.request("POST", "/execute/sync", {"script": script, "args": arguments})

    def settle(self):
        """Wait until what the page has asked to draw is drawn."""
        self.evaluate("return new Promise(done => "
                      "requestAnimationFrame(() => requestAnimationFrame(() => done())))")

    def text(self, selector):
        return self.evaluate("return document.querySelector(arguments[0]).textContent", selector)

    def texts(self, selector):
        return self.evaluate("return Array.from(document.querySelectorAll(arguments[0]), "
                             "element => element.textContent)", selector)

    def box(self, selector):
        """(x, y, width, height) in the viewport, after scrolling the element into it."""
        return self.evaluate("""const element = document.querySelector(arguments[0]);
            element.scrollIntoView({block: "nearest"});
            const box = element.getBoundingClientRect();
            return [box.x, box.y, box.width, box.height]""", selector)

    def _move(self, target):
        if isinstance(target, str):
            x, y, width, height = self.box(target)
            target = (x + width / 2, y + height / 2)
        return {"type": "pointerMove", "x": round(target[0]), "y": round(target[1]), "duration": 0}

    def _act(self, kind, actions):
        self.request("POST", "/actions", {"actions": [{"type": kind, "id": kind,
                                                       "actions": actions}]})

    def hover(self, target):
        self._act("pointer", [self._move(target)])

    def click(self, target):
        self._act("pointer", [self._move(target), {"type": "pointerDown", "button": 0},
                              {"type": "pointerUp", "button": 0}])

    def drag(self, start, end):
        self._act("pointer", [self._move(start), {"type": "pointerDown", "button": 0},
                              self._move(end), {"type": "pointerUp", "button": 0}])

    def keys(self, text, holding=""):
        """Type TEXT, with the modifiers in HOLDING down."""
        steps = [("keyDown", key) for key in holding]
        steps += [(kind, key) for key in text for kind in ("keyDown", "keyUp")]
        steps += [("keyUp", key) for key in holding]
        self._act("key", [{"type": kind, "value": key} for kind, key in steps])

    def screenshot(self, path):
        Path(path).write_bytes(base64.b64decode(self.request("GET", "/screenshot")))

    def console(self):
        """The console's entries since the last call, as {"level": ..., "message": ...}."""
        return self.request("POST", "/se/log", {"type": "browser"})

    def errors(self):
        """Uncaught exceptions, failed loads and console.error calls since the last call."""
        return [entry["message"] for entry in self.console() if entry["level"] == "SEVERE"]
