"""What the browser tests share: a headless Chromium, and the checks that every page must pass."""

import functools
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from playwright.sync_api import (
    Browser,
    ConsoleMessage,
    Page,
    Request,
    ViewportSize,
    expect,
    sync_playwright,
)

DESKTOP: ViewportSize = {"width": 1280, "height": 800}
PHONE: ViewportSize = {"width": 360, "height": 780}
# It only keeps a broken build from hanging.
DEADLINE_MS = 240_000
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
# The rules of axe-core whose outcome a window's width or colours can change.
RULES_OF_STYLE = [
    "button-name",
    "color-contrast",
    "link-in-text-block",
    "link-name",
    "scrollable-region-focusable",
]
HERE = Path(__file__).resolve().parent


@functools.cache
def axe_source() -> str:
    path = subprocess.check_output([HERE.parents[1] / "scripts/axe"], text=True)
    return Path(path.strip()).read_text(encoding="utf-8")


class Visit:
    """One browser at one server, and all that went wrong in it."""

    def __init__(self, browser: Browser, url: str) -> None:
        self.browser, self.url = browser, url.rstrip("/") + "/"
        self.faults: list[str] = []
        # Chromium logs an error for each refused request. A test adds the statuses that it provokes.
        self.expected_statuses: set[int] = set()
        # Where else a page may ask for things, such as the test's own server of map tiles.
        self.other_servers: list[str] = []

    def open(
        self,
        path: str = "",
        size: ViewportSize = DESKTOP,
        scheme: Literal["light", "dark"] = "light",
        zone: str = "America/Chicago",
    ) -> Page:
        """A page with its own cookies. A script's error, or a request to another server, is a fault."""
        context = self.browser.new_context(
            viewport=size,
            has_touch=size == PHONE,
            is_mobile=size == PHONE,
            color_scheme=scheme,
            reduced_motion="reduce",
            locale="en-GB",
            timezone_id=zone,
        )
        context.set_default_timeout(DEADLINE_MS)
        context.on("console", self._check_message)
        context.on("weberror", lambda thrown: self.faults.append(str(thrown.error)))
        context.on("request", self._check_request)
        page = context.new_page()
        page.goto(self.url + path)
        return page

    def check(self, holds: bool, fault: str) -> None:
        if not holds:
            self.faults.append(fault)

    def _check_message(self, said: ConsoleMessage) -> None:
        is_expected = any(f"status of {status}" in said.text for status in self.expected_statuses)
        # A map that is redrawn gets another address, which a page learns with its next update.
        is_of_map = said.location["url"].startswith((self.url + "layer.png?", self.url + "value?"))
        is_expected |= is_of_map and "status of 404" in said.text
        self.check(said.type != "error" or is_expected, f"{said.location['url']}: {said.text}")

    def _check_request(self, request: Request) -> None:
        is_own = request.url.startswith((self.url, "data:", "blob:", *self.other_servers))
        self.check(is_own, f"a request went to {request.url}")

    def check_axe(self, page: Page, rules: list[str] | None = None) -> None:
        """Runs axe-core's default rules, or only those named."""
        if not page.evaluate("'axe' in window"):
            page.evaluate(axe_source())
        # Preloading would fetch the style sheet again, and no default rule needs it.
        options = {"preload": False, "resultTypes": ["violations"]} | (
            {"runOnly": rules} if rules else {}
        )
        found = page.evaluate("async only => (await axe.run(only)).violations", options)
        for rule in found:
            for node in rule["nodes"][:3]:
                self._fail(page, f"{rule['id']}: {node['html'][:200]}\n{node['failureSummary']}")

    def check_width(self, page: Page) -> None:
        """Nothing sticks out sideways, no table hides a column, and no plain word is broken."""
        for fault in page.evaluate((HERE / "browser_width.js").read_text(encoding="utf-8")):
            self._fail(page, fault)

    def check_keyboard(self, page: Page) -> None:
        """Tab reaches every control, each shows that it has the focus, and none keeps it."""
        tabs = page.evaluate_handle((HERE / "browser_tabs.js").read_text(encoding="utf-8"))
        for _ in range(tabs.evaluate("tabs => tabs.presses")):
            page.keyboard.press("Tab")
        for fault in tabs.evaluate("tabs => tabs.faults()"):
            self._fail(page, fault)

    def audit(self, page: Page) -> None:
        """Checks a page as it now stands: wide and light, and then at 360 px and dark."""
        size = page.viewport_size or DESKTOP
        was_dark = page.evaluate("matchMedia('(prefers-color-scheme: dark)').matches")
        show_as(page, DESKTOP, "light")
        self.check_axe(page)
        self.check_width(page)
        show_as(page, PHONE, "dark")
        self.check_axe(page, RULES_OF_STYLE)
        self.check_width(page)
        show_as(page, size, "dark" if was_dark else "light")

    def shoot(self, page: Page, name: str) -> None:
        """Saves a screenshot, if SOILFLOW_TEST_SHOTS names a folder for them."""
        if folder := os.environ.get("SOILFLOW_TEST_SHOTS"):
            page.screenshot(path=Path(folder) / f"{name}.png", full_page=True)

    def _fail(self, page: Page, fault: str) -> None:
        width = (page.viewport_size or DESKTOP)["width"]
        self.faults.append(f"/{page.url.removeprefix(self.url)} at {width} px: {fault}")


def show_as(page: Page, size: ViewportSize, scheme: Literal["light", "dark"]) -> None:
    page.set_viewport_size(size)
    page.emulate_media(color_scheme=scheme)
    # Maps and charts take their new size in the next frame.
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")


@contextmanager
def visit(url: str) -> Iterator[Visit]:
    """Starts Chromium. At the end, exits with the faults if there were any."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        sys.exit("chromium is not on the PATH")
    expect.set_options(timeout=DEADLINE_MS)
    with sync_playwright() as playwright:
        made = Visit(playwright.chromium.launch(executable_path=chromium, args=QUIET), url)
        try:
            yield made
        finally:
            for fault in dict.fromkeys(made.faults):
                print(fault, file=sys.stderr)
    if made.faults:
        sys.exit(1)
