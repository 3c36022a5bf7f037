"""How long the HTML report of a large run takes to open in Chromium."""

import shutil
import time
from collections.abc import Iterator
from statistics import median

from playwright.sync_api import Browser, sync_playwright

from benchmarks.overhead.meter import Bench, Row, require
from benchmarks.overhead.work import TRIALS_A_CASE, Flipwatch

_PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


def time_to_open(bench: Bench) -> Iterator[Row]:
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    require(program, "Chromium is not on PATH; `make browser` installs it")
    cases = bench.sized(1000 // TRIALS_A_CASE)
    run = Flipwatch(bench, "viewer", cases * TRIALS_A_CASE, each=TRIALS_A_CASE)
    run()
    run.project.flipwatch("report", "--html")
    page = run.project.last_run / "report.html"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, timeout=120_000)
        seconds = median(_open(browser, page.as_uri(), cases) for _ in range(bench.repeats))
    yield Row(
        f"Opening the HTML report of {cases * TRIALS_A_CASE:,} trials",
        f"{seconds:.2f} s ({page.stat().st_size / 1e6:.1f} MB)",
    )


def _open(browser: Browser, address: str, cases: int) -> float:
    with browser.new_context(offline=True) as context:
        page = context.new_page()
        began = time.perf_counter()
        page.goto(address)
        page.evaluate(_PAINTED)
        seconds = time.perf_counter() - began
        require(page.locator("#matrix a").count() == cases, "the page does not list every cell")
        page.locator("#matrix a").last.click()
        page.locator(".added", has_text="hello").first.wait_for()
    return seconds
