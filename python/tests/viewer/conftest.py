"""An archive with a copy, an assembly and attributes; `shapedb serve`; and headless Chromium."""

import json
import shlex
import shutil
import subprocess
from contextlib import ExitStack

import pytest
import trimesh
from playwright.sync_api import expect, sync_playwright

import shapedb

CHROMIUM_ARGUMENTS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    # WebGL on the processor, for a machine without a GPU.
    "--enable-unsafe-swiftshader",
]
LAPTOP_VIEWPORT = {"width": 1366, "height": 768}
TIMEOUT_MILLISECONDS = 60_000


@pytest.fixture(scope="session")
def markup():
    """A file name and attribute value that would run a script if it were parsed as HTML."""
    return "<img src=x onerror=\"document.title='injected'\"> $(id)"


@pytest.fixture(scope="session")
def library(tmp_path_factory, models, archive, markup):
    """A directory with the archive `parts.db` of 27 models, and the files of three of them."""
    directory = tmp_path_factory.mktemp("library")
    trimesh.load(models / "gear-1.ply").apply_scale(25.4).export(directory / "gear-inches.stl")
    spacer = trimesh.creation.annulus(4.0, 8.0, 20.0)
    spacer.export(directory / f"spacer {markup}.stl")
    spacers = [spacer.copy().apply_translation([30 * index, 0, 12]) for index in (-1, 0, 1)]
    rack = trimesh.util.concatenate([trimesh.creation.box([100, 30, 2]), *spacers])
    rack.export(directory / "rack.stl")
    table = directory / "attributes.csv"
    quoted_markup = markup.replace('"', '""')
    table.write_text(f'file,part number\nmug-2.ply,PN-4711\nrack.stl,"{quoted_markup}"\n')

    shutil.copytree(archive.path, directory / "parts.db")
    shapedb.Archive(directory / "parts.db").index(sorted(directory.glob("*.stl")))
    subprocess.run(["shapedb", "attributes", directory / "parts.db", table], check=True)
    return directory


@pytest.fixture(scope="session")
def start_viewer():
    """Returns a function that serves a database until the session ends, and returns the URL."""
    with ExitStack() as stack:

        def start(database, **options):
            command = ["shapedb", "serve", database, "--json"]
            process = subprocess.Popen(command, stdout=subprocess.PIPE, **options)
            stack.enter_context(process)
            stack.callback(process.terminate)
            return json.loads(process.stdout.readline())["url"]

        yield start


@pytest.fixture(scope="session")
def viewer_url(start_viewer, library):
    return start_viewer(library / "parts.db", cwd=library)


@pytest.fixture(scope="session")
def run_command():
    """Returns a function that runs a command line of the viewer, and returns its JSON lines."""

    def run(command_line, **options):
        output = subprocess.check_output([*shlex.split(command_line), "--json"], **options)
        return [json.loads(line) for line in output.splitlines()]

    return run


@pytest.fixture(scope="module")
def browser():
    executable = shutil.which("chromium") or shutil.which("google-chrome")
    assert executable, "the viewer's tests need chromium or google-chrome on PATH"
    expect.set_options(timeout=TIMEOUT_MILLISECONDS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=CHROMIUM_ARGUMENTS)


@pytest.fixture
def page(browser):
    """A page that fails the test on an uncaught exception, or a request to another host."""
    problems = []
    with browser.new_context(viewport=LAPTOP_VIEWPORT) as context:
        page = context.new_page()
        page.set_default_timeout(TIMEOUT_MILLISECONDS)
        page.on("pageerror", problems.append)
        urls = []
        page.on("request", lambda request: urls.append(request.url))
        yield page
    assert problems == []
    assert [url for url in urls if not url.startswith("http://127.0.0.1:")] == []
