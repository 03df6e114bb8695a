import pickle

import pytest
import trimesh

import shapedb
from shapedb.results import rank_key


@pytest.fixture
def rods(tmp_path, archive):
    """An archive of one rod at three mesh densities, and their paths. The coarsest is missing."""
    paths = [tmp_path / f"rod-{sections}.stl" for sections in (16, 32, 96)]
    for path, sections in zip(paths, (16, 32, 96), strict=True):
        trimesh.creation.cylinder(radius=10, height=70, sections=sections).export(path)
    rods = shapedb.Archive(tmp_path / "db")
    rods.index(paths, codebook=archive.path)
    paths[0].unlink()
    return rods, paths


def test_hits_have_a_relation_and_a_deviation(rods):
    archive, paths = rods
    hits = archive.search(paths[2])
    assert [(hit.key, hit.relation, hit.is_missing) for hit in hits] == [
        (str(paths[2]), "identical", False),
        (str(paths[1]), "same-shape", False),
        (str(paths[0]), "same-shape", True),
    ]
    # The sagitta of a side is r (1 - cos(pi / n)).
    assert [hit.max_deviation for hit in hits] == pytest.approx([0, 0.048, 0.192], rel=0.12)
    assert sorted([hits[2], hits[0], hits[1]], key=rank_key) == hits
    assert "file is missing" in hits._repr_html_()


def test_attributes_survive_pickling_and_take_no_part_in_unpacking(rods):
    archive, paths = rods
    hit = archive.search(paths[2])[2]
    key, score, _size_ratio = hit
    assert (key, score) == (str(paths[0]), 1)
    assert pickle.loads(pickle.dumps(hit))._asdict() == hit._asdict()
    assert hit._replace(score=0.5).is_missing


def test_a_missing_file_is_not_the_first_member(rods):
    archive, paths = rods
    [group] = archive.duplicates()
    assert [(member.key, member.is_missing) for member in group] == [
        (str(paths[1]), False),
        (str(paths[0]), True),
        (str(paths[2]), False),
    ]
    assert group[2].max_deviation == pytest.approx(0.048, rel=0.12)
