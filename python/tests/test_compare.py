import pickle

import numpy as np
import pytest
import trimesh

import shapedb


@pytest.fixture
def bars(tmp_path, archive):
    """An archive of a bar, of the same bar 2 longer, and of the first in other units."""
    bars = shapedb.Archive(tmp_path / "db")
    extents = {"bar": (40, 12, 8), "longer": (42, 12, 8), "large": (1016, 304.8, 203.2)}
    meshes = {key: trimesh.creation.box(sides) for key, sides in extents.items()}
    bars.index(meshes, codebook=archive.path)
    with bars.database.write() as transaction:
        transaction.set_attributes("longer", {"part": "PN-7"})
    return bars


def test_a_longer_bar_has_its_deviation_and_areas(bars, tmp_path):
    comparison = bars.compare("bar", trimesh.creation.box((12, 8, 42)))
    assert (comparison.relation, comparison.description) == ("near-copy", "near copy within 2")
    assert comparison.max_deviation == pytest.approx(2, rel=0.02)
    assert comparison.added_area == pytest.approx(96 + 2 * 40, rel=0.03)
    assert comparison.removed_area == pytest.approx(96, rel=0.03)
    assert abs(comparison.transform[2, 0]) == pytest.approx(1, abs=1e-3)
    vertices, faces, deviations = comparison.surfaces[1]
    areas = trimesh.Trimesh(vertices, faces, process=False).area_faces
    assert areas[deviations > 0].sum() == pytest.approx(comparison.added_area, rel=1e-3)
    assert np.array_equal(pickle.loads(pickle.dumps(comparison)).transform, comparison.transform)
    comparison.save_html(tmp_path / "page.html")
    assert "near copy within 2" in (tmp_path / "page.html").read_text()


def test_unrelated_models_have_no_figures(models, bars):
    comparison = shapedb.compare(models / "mug-1.ply", models / "gear-1.ply")
    assert (comparison.relation, comparison.max_deviation) == ("unrelated", None)
    with pytest.raises(shapedb.NotFoundError):
        bars.compare("bar", "no such key")


def test_hits_and_members_have_details(bars):
    _, large, longer = bars.search(key="bar")
    assert large.description == "same shape, x25.4: inches?"
    assert (longer.relation, longer.attributes) == ("near-copy", {"part": "PN-7"})
    assert (longer.dimensions, longer.volume) == ((42, 12, 8), pytest.approx(42 * 96))
    assert [hit.key for hit in bars.search(key="bar", where="volume < 4000")] == ["bar"]
    assert [len(group) for group in bars.duplicates(tolerance=1)] == [2]
    [group] = groups = bars.duplicates(tolerance=2)
    assert [member.description for member in group][::2] == ["reference", "near copy within 2"]
    assert "part: PN-7" in groups._repr_html_()


def test_clusters_are_families(archive):
    clusters = archive.clusters(where="key contains mug- or key contains gear-")
    names = [{member.key.rsplit("/")[-1].split("-")[0] for member in group} for group in clusters]
    assert sorted(map(sorted, names)) == [["gear"], ["mug"]]
    assert "most typical" in clusters._repr_html_()
