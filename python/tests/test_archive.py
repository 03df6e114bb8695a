import _thread
import pickle
import shutil
import signal
import subprocess
import sys
import threading
import warnings
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import trimesh

import shapedb


def test_every_kind_of_mesh_is_a_query(archive, models):
    path = models / "gear-2.ply"
    mesh = trimesh.load(path)
    like_open3d = SimpleNamespace(vertices=mesh.vertices, triangles=mesh.faces)
    pair = (mesh.vertices.astype("f4"), mesh.faces.tolist())
    for query in (path, str(path), mesh, trimesh.Scene(mesh), like_open3d, pair):
        assert archive.search(query, 1) == [(str(path), 1.0, pytest.approx(1))]
    assert "gear-" in archive.search(mesh.sample(20_000), 1)[0].key
    assert archive.search(key=path, k=4, where="size > 0")[0].key == str(path)
    with pytest.raises(TypeError, match="mesh"):
        archive.search(3)
    with pytest.raises(ValueError, match="faces"):
        archive.search((mesh.vertices, -mesh.faces))


def test_part_search_recovers_the_pose_and_renders_html(archive, models, tmp_path):
    model = trimesh.load(models / "crank-3.ply")
    part = model.submesh([model.triangles_center[:, 0] > 30], append=True)
    transform = trimesh.transformations.rotation_matrix(1, [1, 2, 3], [5, 0, 0])
    hits = archive.search(part.apply_transform(transform), part=True, k=2)
    assert hits[0].key.endswith("crank-3.ply") and hits[0].placed
    np.testing.assert_allclose(hits[0].transform @ transform, np.eye(4), atol=0.1)
    assert hits._repr_html_().count("<img") == 1 + len(hits)
    hits.save_html(tmp_path / "hits.html")
    assert "crank-3.ply" in (tmp_path / "hits.html").read_text()


def test_scene_search_locates_a_model_and_a_plane_is_too_plain(archive, models):
    scan = trimesh.load(models / "crank-3.ply").apply_translation([500, 0, 0])
    hits = archive.search(scan, scene=True, same_scale=True)
    assert hits[0].key.endswith("crank-3.ply") and hits.unplaced_reason is None
    instance = pickle.loads(pickle.dumps(hits[0])).instances[0]
    assert instance.max_deviation == hits[0].max_deviation and instance.component is None
    np.testing.assert_allclose(instance.transform[:3, 3], [-500, 0, 0], atol=10)
    offset = np.subtract(instance.scan_region.center, instance.region.center)
    np.testing.assert_allclose(offset, [500, 0, 0], atol=2)

    plane = np.random.default_rng(0).random((3000, 3)) * [1, 1, 0]
    hits = archive.search(plane, part=True)
    assert hits.unplaced_reason == "too-plain"
    assert all(hit.region is not None and not hit.instances for hit in hits)
    with pytest.raises(ValueError, match="scene"):
        archive.search(scan, part=True, scene=True)


def test_a_released_archive_warns_once_until_it_is_upgraded(tmp_path):
    fixture = Path(__file__).parents[2] / "tests/compatibility/format-1"
    archive = shapedb.Archive(shutil.copytree(fixture / "archive", tmp_path / "archive"))
    outdated_count = archive.count_outdated_models()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", shapedb.OutdatedArchiveWarning)
        for _ in range(2):
            assert archive.search(fixture / "queries/knob-part.stl", part=True)[0].placed
        assert archive.upgrade() == (outdated_count, len(archive) - outdated_count, [])
        shapedb.Archive(archive.path).search(fixture / "queries/knob-part.stl", part=True)
    assert len(caught) == min(outdated_count, 1)
    assert archive.count_outdated_models() == 0


def test_scaled_duplicates_are_grouped_and_classes_are_evaluated(archive, tmp_path):
    parts = shapedb.sample_parts()
    bolt = parts["bolt-1"]
    copies = shapedb.Archive(tmp_path)
    meshes = {"a": bolt, "b": (3 * bolt.vertices, bolt.faces), "c": parts["bolt-2"]}
    assert copies.index(meshes, codebook=archive.path).added == 3
    assert copies.duplicates() == [[("a", "identical", 1), ("b", "scaled", pytest.approx(3))]]
    evaluation = archive.evaluate({name: name[:-2] for name in parts})
    assert evaluation.overall.queries == 24 and evaluation.by_class["gear"].map == 1


def compute_silhouettes(mesh):
    assert threading.current_thread() is threading.main_thread()
    if len(mesh.faces) == 1:
        return None
    return np.isfinite(mesh.render(42, 8, depth=True)).reshape(42, -1) * 1.0


def test_a_callable_is_a_channel(tmp_path):
    parts = dict(list(shapedb.sample_parts().items())[::4], sliver=(np.eye(3), [[0, 1, 2]]))
    custom_descriptor = shapedb.Descriptor("outline", compute_silhouettes, units=40, dimensions=8)
    archive = shapedb.Archive(tmp_path, descriptors=[custom_descriptor])
    report = archive.index(parts)
    assert [channel.name for channel in archive.database.channels] == ["pod", "mo1sift", "outline"]
    assert [failure.key for failure in report.partial] == ["sliver"]
    assert archive.describe(parts["mug-1"]) == archive["mug-1"].sums()
    with pytest.raises(ValueError, match="outline"):
        shapedb.Archive(tmp_path).search(parts["mug-1"])
    broken = shapedb.Descriptor("outline", lambda mesh: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        shapedb.Archive(tmp_path, descriptors=[broken]).search(parts["mug-1"])


def test_a_long_call_reports_progress_and_is_interrupted_by_ctrl_c():
    # A shell's background job starts with Ctrl-C ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    progress_reports = []

    def interrupt(*progress):
        progress_reports.append(progress)
        _thread.interrupt_main()

    features = np.random.default_rng(0).normal(size=(5000, 16))
    with pytest.raises(KeyboardInterrupt):
        shapedb.Codebook.train(features, epochs=10**9, progress=interrupt)
    assert progress_reports[0][0] == "training"


def test_the_spectrum_of_a_sphere_is_in_its_own_units():
    spectrum = shapedb.Mesh(trimesh.creation.icosphere(3, radius=5)).spectrum(9)
    np.testing.assert_allclose(spectrum.values * 25, [0, 2, 2, 2, 6, 6, 6, 6, 6], atol=0.06)
    np.testing.assert_allclose(spectrum.areas @ spectrum.functions**2, 1)


def test_module_entry_point_runs_the_command(archive):
    command = [sys.executable, "-m", "shapedb", "list"]
    assert subprocess.check_output([*command, archive.path], text=True).split() == list(archive)
    assert subprocess.run([*command, "absent"], check=False).returncode == 2


def test_an_archive_pickles_with_its_settings(archive, models):
    shard = shapedb.Archive(archive.path, descriptors=[shapedb.Descriptor("pod")], shard=True)
    copy = pickle.loads(pickle.dumps(shard))
    assert list(copy) == list(archive)
    assert copy.search(models / "gear-1.ply", where="unknown = 1") == []
    assert repr(copy.__getnewargs_ex__()) == repr(shard.__getnewargs_ex__())


def test_an_offline_directory_is_reported_relocated_and_removed(archive, models, tmp_path):
    mount = tmp_path / "library" / "mount"
    mount.mkdir(parents=True)
    for name in ("bolt-1", "gear-1"):
        shutil.copy(models / f"{name}.ply", mount)
    shutil.copy(models / "mug-1.ply", mount.parent)
    library = shapedb.Archive(tmp_path / "db")
    assert library.index(mount.parent, codebook=archive.path, exclude=["gear-*"]).added == 2
    drive = mount.rename(tmp_path / "drive")
    mount.mkdir()
    report = library.index(mount.parent, prune=True)
    assert (report.removed, report.kept) == (0, [])
    assert [entry.key for entry in report.offline] == [str(mount)]
    assert library.relocate(mount, drive) == (1, [])
    assert library.remove(drive) == (1, [])
