"""The viewer in headless Chromium. SHAPEDB_SCREENSHOTS names a directory for a picture of each test."""

import io
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import trimesh
from PIL import Image
from playwright.sync_api import expect

import shapedb

# The range of hue, in degrees, of each highlight.
ORANGE = (20, 40)
GREEN = (115, 165)
RED = (0, 10)
MIN_SATURATION = 0.4
# More than a legend's swatch has.
MIN_HIGHLIGHT_PIXELS = 300
MAX_FRAME_WAIT_ATTEMPTS = 50

DROP_FILE_SCRIPT = """([name, bytes]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
    document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
}"""


@pytest.fixture(autouse=True)
def save_screenshot(page, request):
    yield
    if directory := os.environ.get("SHAPEDB_SCREENSHOTS"):
        page.screenshot(path=Path(directory) / f"{request.node.name}.png")


def find_visible(page, selector):
    return page.locator(selector).filter(visible=True)


def find_canvas(page, index):
    viewport = find_visible(page, ".pane").nth(index).locator(".viewport")
    expect(viewport).to_have_attribute("data-state", "ready")
    return viewport.locator("canvas")


def capture_image(element):
    return Image.open(io.BytesIO(element.screenshot())).convert("RGB")


def count_pixels(element, hue_range):
    hue, saturation, _ = np.moveaxis(np.asarray(capture_image(element).convert("HSV")) / 255, 2, 0)
    has_hue = (hue_range[0] <= 360 * hue) & (360 * hue <= hue_range[1])
    return np.count_nonzero(has_hue & (saturation >= MIN_SATURATION))


def wait_for_highlight(element, hue_range):
    counts = (count_pixels(element, hue_range) for _ in range(MAX_FRAME_WAIT_ATTEMPTS))
    assert any(count >= MIN_HIGHLIGHT_PIXELS for count in counts), f"no hue in {hue_range}"


def read_command(page, pattern):
    command = find_visible(page, ".command-bar code")
    expect(command).to_contain_text(pattern)
    return command.text_content()


def open_model(page, viewer_url, name):
    page.goto(viewer_url)
    page.get_by_role("searchbox").fill(name)
    expect(page.locator(".card")).to_have_count(1)
    page.locator(".card .name").click()


def drop_file(page, name, contents):
    expect(page.locator(".card").first).to_be_visible()
    page.evaluate(DROP_FILE_SCRIPT, [name, list(contents)])


def expect_hits_of_command(page, hits):
    expect(page.locator(".hits .name")).to_have_text([Path(hit["key"]).name for hit in hits])


def test_browse_filter_and_sort(page, viewer_url, run_command):
    page.goto(viewer_url)
    names = page.locator(".card .name")
    expect(names).to_have_count(27)
    expect(page.locator(".card img.loaded").first).to_be_visible()
    page.get_by_role("searchbox").fill("pn-4711")
    expect(names).to_have_text(["mug-2.ply"])

    page.get_by_role("searchbox").fill("bolt")
    page.get_by_label("Where").fill("size >")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("expected a value at column 7")
    page.get_by_label("Where").fill("size > 35")
    page.keyboard.press("Enter")
    models = run_command(read_command(page, "size > 35"))
    assert len(models) == 3
    page.get_by_label("Sort by").select_option("size")
    page.get_by_title("Reverse the order").click()
    models.sort(key=lambda model: -model["attributes"]["size"])
    expect(names).to_have_text([Path(model["key"]).name for model in models])


def test_ball_selection_finds_and_highlights_its_model(page, viewer_url, models, run_command):
    open_model(page, viewer_url, "spring-2")
    canvas = find_canvas(page, 0)
    image_before = capture_image(canvas)
    canvas.drag_to(canvas, target_position={"x": 600, "y": 400})
    assert capture_image(canvas) != image_before
    assert "--ball" not in read_command(page, "search")

    open_model(page, viewer_url, "crank-2")
    canvas = find_canvas(page, 0)
    page.get_by_label("Radius", exact=True).fill("30")
    # The surface is the only dark area in the middle rows.
    brightness = np.asarray(capture_image(canvas).convert("L"))[100:-100]
    rows, columns = np.nonzero(brightness < 200)
    canvas.click(position={"x": int(columns[len(rows) // 2]), "y": int(rows[len(rows) // 2]) + 100})
    command = read_command(page, re.compile("--ball .* --part"))
    wait_for_highlight(canvas, ORANGE)
    *center, radius = map(float, re.search(r"--ball '?([-\d.,]+)", command)[1].split(","))
    triangles = trimesh.load(models / "crank-2.ply").triangles
    closest_points = trimesh.triangles.closest_point(
        triangles, np.tile(center, (len(triangles), 1))
    )
    assert np.linalg.norm(closest_points - center, axis=1).min() < 0.01
    assert radius == 30

    hits = run_command(command)[0]["hits"]
    assert hits[0]["placed"] and hits[0]["key"].endswith("crank-2.ply")
    expect_hits_of_command(page, hits)
    page.reload()
    assert read_command(page, "--ball") == command
    page.locator(".hits .row").first.click()
    wait_for_highlight(find_canvas(page, 1), ORANGE)
    page.locator(".hits .row", has_text="not placed").first.click()
    wait_for_highlight(find_canvas(page, 1), GREEN)


def test_patch_selection_matches_its_command(page, viewer_url, run_command):
    open_model(page, viewer_url, "gear-2")
    canvas = find_canvas(page, 0)
    page.get_by_role("button", name="Patch").click()
    page.get_by_role("button", name="Z", exact=True).click()
    size = canvas.bounding_box()
    canvas.click(position={"x": size["width"] / 2 + size["height"] / 4, "y": size["height"] / 2})
    command = read_command(page, "--patch")
    # The top face of this gear is at a height of 7.
    assert re.search(r"--patch '?[-\d.]+,[-\d.]+,7\b", command)
    wait_for_highlight(canvas, ORANGE)
    expect_hits_of_command(page, run_command(command)[0]["hits"])
    page.get_by_role("button", name="Clear").click()
    expect(find_visible(page, ".command-bar code")).to_contain_text(re.compile(r"gear-2\.ply$"))
    assert count_pixels(canvas, ORANGE) == 0


def test_dropped_scan_is_placed(page, viewer_url, models, tmp_path, run_command):
    points, _ = trimesh.sample.sample_surface(trimesh.load(models / "crank-3.ply"), 6000, seed=0)
    scan = trimesh.PointCloud(points[points[:, 0] > 25])
    scan.apply_transform(trimesh.transformations.euler_matrix(1, 2, 3))
    scan.export(tmp_path / "my scan.ply")
    page.goto(viewer_url)
    drop_file(page, "my scan.ply", (tmp_path / "my scan.ply").read_bytes())
    hits = run_command(read_command(page, "--part"), cwd=tmp_path)[0]["hits"]
    assert hits[0]["placed"] and hits[0]["key"].endswith("crank-3.ply")
    expect_hits_of_command(page, hits)
    page.locator(".hits .row").first.click()
    wait_for_highlight(find_canvas(page, 1), ORANGE)
    wait_for_highlight(find_canvas(page, 0), ORANGE)


def test_revision_is_compared_with_its_original(page, viewer_url, models, tmp_path, run_command):
    boss = trimesh.creation.box([6, 6, 6]).apply_translation([12, 0, 11.5])
    revision = trimesh.util.concatenate([trimesh.load(models / "gear-3.ply"), boss])
    revision.apply_transform(trimesh.transformations.euler_matrix(1, 2, 3))
    revision.export(tmp_path / "revision.stl")
    page.goto(viewer_url)
    expect(page.locator(".card").first).to_be_visible()
    page.locator("#file-input").set_input_files(tmp_path / "revision.stl")
    page.locator(".hits .row", has_text="gear-3.ply").click()
    page.get_by_role("link", name="Compare", exact=True).click()
    [comparison] = run_command(read_command(page, "shapedb compare"), cwd=tmp_path)
    expect(page.locator(".relation")).to_have_text(comparison["description"])
    wait_for_highlight(find_canvas(page, 0), RED)
    assert count_pixels(find_canvas(page, 1), GREEN) < MIN_HIGHLIGHT_PIXELS
    page.get_by_role("button", name="Swap").click()
    read_command(page, "gear-3.ply revision.stl")
    wait_for_highlight(find_canvas(page, 1), GREEN)


def test_any_two_models_can_be_compared(page, viewer_url):
    page.goto(viewer_url)
    page.locator(".card", has_text="bolt-1").get_by_role("button", name="Compare").click()
    page.locator(".card", has_text="mug-1").click()
    expect(page.locator(".relation")).to_have_text("unrelated")
    expect(page.locator(".comparison")).not_to_contain_text("deviation")
    assert count_pixels(find_canvas(page, 0), RED) == 0


def test_duplicate_groups_and_families(page, viewer_url, run_command):
    page.goto(f"{viewer_url}#clusters")
    clusters = run_command(read_command(page, "shapedb clusters"))
    expect(find_visible(page, ".group")).to_have_count(len(clusters))
    page.get_by_role("link", name="Duplicates").click()
    [group] = run_command(read_command(page, "shapedb duplicates"))
    names = [Path(member["key"]).name for member in group["members"]]
    assert sorted(names) == ["gear-1.ply", "gear-inches.stl"]
    expect(find_visible(page, ".group .name")).to_have_text(names)
    find_visible(page, "a.button").click()
    expect(page.locator(".relation")).to_contain_text("same shape")
    page.go_back()
    page.get_by_label("Tolerance").fill("0.5")
    page.keyboard.press("Enter")
    groups = run_command(read_command(page, "--tolerance 0.5"))
    expect(find_visible(page, ".group")).to_have_count(len(groups))


def test_bill_of_materials_highlights_instances(page, viewer_url, markup):
    open_model(page, viewer_url, "rack.stl")
    canvas = find_canvas(page, 0)
    page.get_by_role("button", name="Bill of materials").click()
    expect(page.locator(".components .score")).to_have_text(["× 3", "× 1"])
    expect(page.locator(".components img.loaded")).to_have_count(2)
    read_command(page, "shapedb components")
    assert count_pixels(canvas, ORANGE) == 0
    page.locator(".components .name").first.click()
    wait_for_highlight(canvas, ORANGE)
    expect(page.locator(".components a")).to_have_text([f"= spacer {markup}.stl"])


def test_names_and_attributes_stay_text(page, viewer_url, markup):
    page.goto(viewer_url)
    expect(page.locator(".card", has_text=markup)).to_have_count(2)
    page.locator(".card", has_text="spacer").click()
    expect(find_visible(page, "h1")).to_have_text(f"spacer {markup}.stl")
    expect(page.locator("img[src=x]")).to_have_count(0)
    # A real shell runs this one, so that a lapse in quoting would expand `$(id)`.
    output = subprocess.check_output(read_command(page, "--key"), shell=True, text=True)
    assert f"spacer {markup}.stl" in output.splitlines()[0]


@pytest.mark.parametrize(
    ("name", "contents", "expected_message"),
    [
        ("empty.stl", b"", "empty.stl: the file is empty"),
        ("notes.txt", b"text", 'notes.txt: the extension "txt" is none of'),
    ],
    ids=["empty", "text"],
)
def test_unreadable_upload_is_explained(page, viewer_url, name, contents, expected_message):
    page.goto(viewer_url)
    drop_file(page, name, contents)
    expect(page.locator(".banner.error")).to_contain_text(expected_message)


def test_browser_without_webgl_can_still_search(page, viewer_url):
    page.add_init_script("HTMLCanvasElement.prototype.getContext = () => null")
    open_model(page, viewer_url, "mug-1")
    expect(page.get_by_role("alert")).to_contain_text("no WebGL")
    expect(page.locator(".viewport img")).to_be_visible()
    expect(page.locator(".hits .row")).to_have_count(10)


def test_archive_without_meshes_is_explained(page, start_viewer, archive, models, tmp_path):
    options = ["--no-meshes", "--codebook", archive.path]
    subprocess.run(["shapedb", "index", tmp_path, *models.glob("bolt-*"), *options], check=True)
    viewer_url = start_viewer(tmp_path)
    page.goto(viewer_url)
    expect(page.locator(".notice")).to_contain_text("--no-meshes")
    open_model(page, viewer_url, "bolt-2")
    expect(page.get_by_role("alert")).to_contain_text("stored without its mesh")
    expect(page.locator(".hits .row")).to_have_count(4)


def test_empty_archive_fills_while_index_runs(page, start_viewer, archive, models, tmp_path):
    database = tmp_path / "parts.db"
    shutil.copytree(archive.path, database)
    subprocess.run(["shapedb", "remove", database, models], check=True)
    page.goto(start_viewer(database))
    expect(page.locator(".notice")).to_contain_text("no models")
    shapedb.Archive(database).index(sorted(models.glob("mug-*")))
    expect(page.locator(".card")).to_have_count(4)

    # An open transaction holds the writer's lock, as `index` does.
    with shapedb.Database.open(database).write() as transaction:
        transaction.remove(str(models / "mug-4.ply"))
        page.locator(".card").first.click()
        expect(page.locator(".hits .row")).to_have_count(4)
    page.go_back()
    page.get_by_role("button", name="The archive has changed").click()
    expect(page.locator(".card")).to_have_count(3)
