"""Times the viewer in headless Chromium: its first page, and a click on a model until its hits.

    viewer.py ARCHIVE SCRATCH

Clicks are timed on ARCHIVE. The first page is timed on 20,000 copies of its models, which are
written to SCRATCH without their part indexes, each time in a new server and with an empty browser
cache. It needs `pip install playwright` and chromium on PATH.
"""

import measure  # isort: skip

import itertools
import json
import os
import random
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlencode

import numpy as np
from playwright.sync_api import Browser, Page, sync_playwright

import shapedb

LARGE_MODEL_COUNT = 20_000
PAGE_LOAD_COUNT = 5
CLICKED_MODEL_COUNT = 20
MAX_CLICK_ATTEMPTS = 200
VIEWPORT = {"width": 1366, "height": 768}

# Records, on the page's own clock, the last click, and when the first list item and all the visible
# thumbnails appeared after it.
TIMING_SCRIPT = """
window.times = {start: 0};
addEventListener("pointerup", () => (window.times = {start: performance.now()}), true);
new MutationObserver(() => {
  const items = [...document.querySelectorAll(".card, .hits .row")];
  if (items.length === 0 && !document.querySelector(".hits .notice")) return;
  times.list ??= performance.now();
  const visibleItems = items.filter((item) => {
    const list = item.closest(".scroll").getBoundingClientRect();
    return item.querySelector(".thumbnail").getBoundingClientRect().top < list.bottom;
  });
  if (visibleItems.every((item) => item.querySelector(".loaded"))) times.pictures ??= performance.now();
}).observe(document, {subtree: true, childList: true, attributeFilter: ["class"]});
"""
READ_TIMES_SCRIPT = """async () => {
  while (!times.pictures) await new Promise((resolve) => setTimeout(resolve, 50));
  const error = document.querySelector(".error:not([hidden])");
  if (error) throw new Error(error.textContent);
  return [times.list, times.pictures].map((time) => (time - times.start) / 1000);
}"""


@contextmanager
def serve_archive(path: Path) -> Iterator[str]:
    """Yields the viewer's URL. The server uses every core, as it does for a user."""
    command = [measure.SHAPEDB_EXECUTABLE, "serve", path, "--json", f"--threads={os.cpu_count()}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            yield json.loads(server.stdout.readline())["url"]
        finally:
            server.terminate()


@contextmanager
def open_page(browser: Browser) -> Iterator[Page]:
    with browser.new_context(viewport=VIEWPORT) as context:
        context.add_init_script(TIMING_SCRIPT)
        yield context.new_page()


def write_large_archive(source: Path, destination: Path) -> None:
    shutil.copytree(source, destination)
    database = shapedb.Database.open(destination)
    models = [database[key] for key in database]
    copy_indices = range(LARGE_MODEL_COUNT - len(models))
    with database.write() as transaction:
        for index, model in zip(copy_indices, itertools.cycle(models)):
            codes = {channel.name: model.codes(channel.name) for channel in database.channels}
            key = f"copies/{index:05}"
            blobs = {"mesh": model.blob("mesh")}
            transaction.put(key, codes, attributes=model.attributes, blobs=blobs)


def time_first_page(browser: Browser, archive: Path) -> list[float]:
    with serve_archive(archive) as url, open_page(browser) as page:
        page.goto(url)
        return page.evaluate(READ_TIMES_SCRIPT)


def time_click(page: Page, url: str, key: str, generator: random.Random) -> list[float]:
    """Opens the model `key`, and clicks random positions until one is on its surface."""
    page.goto("about:blank")
    page.goto(f"{url}#model?{urlencode({'source': json.dumps({'key': key})})}")
    box = page.locator("[data-state=ready] canvas").bounding_box()
    page.evaluate(READ_TIMES_SCRIPT)
    for _ in range(MAX_CLICK_ATTEMPTS):
        x = box["x"] + box["width"] * generator.uniform(0.3, 0.7)
        y = box["y"] + box["height"] * generator.uniform(0.2, 0.8)
        page.mouse.click(x, y)
        if "selection" in page.evaluate("location.hash"):
            return page.evaluate(READ_TIMES_SCRIPT)
    raise SystemExit(f"none of {MAX_CLICK_ATTEMPTS} clicks was on the surface of {key}")


def print_rows(task: str, runs: list[list[float]]) -> None:
    for stage, times in zip(["list", "list and thumbnails"], np.transpose(runs), strict=True):
        measure.row(f"{task}: {stage}", *map(measure.duration, [np.median(times), np.max(times)]))


def main() -> None:
    archive = Path(sys.argv[1])
    large_archive = Path(sys.argv[2]) / "viewer"
    if not large_archive.exists():
        write_large_archive(archive, large_archive)
    keys = list(shapedb.Database.open(archive))
    generator = random.Random(0)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--enable-unsafe-swiftshader"]
        )
        measure.header("Task", "Median", "Slowest")
        runs = [time_first_page(browser, large_archive) for _ in range(PAGE_LOAD_COUNT)]
        print_rows(f"first page of {LARGE_MODEL_COUNT:,} models", runs)
        with serve_archive(archive) as url, open_page(browser) as page:
            clicked_keys = generator.sample(keys, CLICKED_MODEL_COUNT)
            runs = [time_click(page, url, key, generator) for key in clicked_keys]
        print_rows(f"click to hits among {len(keys):,} models", runs)


if __name__ == "__main__":
    main()
