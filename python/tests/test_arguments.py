"""Every argument takes effect or is refused."""

from types import SimpleNamespace

import numpy as np
import pytest
import trimesh

import shapedb
from shapedb import Channel, Database, FeatureSet, InvalidError, Mesh, Sum

CUBE = np.array([[x, y, z] for z in (0, 1) for x, y in [(0, 0), (1, 0), (1, 1), (0, 1)]], float)


def make_meshio_mesh(points, **cells):
    blocks = [SimpleNamespace(type=name, data=np.array(data)) for name, data in cells.items()]
    return SimpleNamespace(points=np.array(points, float), cells=blocks)


def test_channel_argument_applies_to_sum_queries(tmp_path):
    db = Database.create(tmp_path, channels=[Channel("a", 2), Channel("b", 2)])
    with db.write() as tx:
        tx.put("first", {"a": shapedb.Codes([[0]], [[0, 0, 0]]), "b": [[1]]})
        tx.put("second", {"a": [[1]], "b": shapedb.Codes([[0]], [[0, 0, 0]])})
        tx.put_region("second", "all", FeatureSet([0]), channel="b")
    query = Sum([1, 0])
    assert db.search(query, 1) == [("first", 1.0)]
    assert db.search(query, 1, channel="b") == [("second", 1.0)]
    assert db.search_many([query], 1, channel="b").keys[0, 0] == "second"
    assert db.search_regions(query, channel="b") == [("second", "all", 1.0)]
    assert db.search_balls(query, 1, channel="b")[0].key == "second"
    per_channel = [Sum([1, 0], channel="a"), Sum([1, 0], channel="b")]
    assert db.search(per_channel, 1, channel="b") == [("second", 1.0)]
    with pytest.raises(InvalidError, match='no sum in "b"'):
        db.search(db.sum("first"), channel="b")
    with pytest.raises(InvalidError, match='"all" is in "b"'):
        db.sum("second", "all", channel="a")


@pytest.mark.parametrize("dtype", ["u2", "i8", "f4"])
def test_masked_bits_are_absent(db, dtype):
    codes = np.ma.array([[3, 4], [5, 6]], dtype, mask=[[0, 1], [0, 0]])
    for form in (codes, list(codes)):
        assert shapedb.Codes(form).codes.tolist() == [[3, -1], [5, 6]]
        assert db.search(form) == db.search([[3], [5, 6]])


def test_other_masked_entries_are_refused():
    points = np.ma.array(CUBE, mask=np.eye(8, 3))
    for name, call in [
        ("vertices", lambda: Mesh(points)),
        ("vertices", lambda: Mesh(list(points))),
        ("positions", lambda: shapedb.Codes([[1]] * 8, points)),
        ("features", lambda: shapedb.Whitening(points)),
        ("counts", lambda: Sum(points[0])),
    ]:
        with pytest.raises(InvalidError, match=f"{name}: the array has masked entries"):
            call()
    assert len(Mesh(np.ma.array(CUBE, mask=False)).vertices) == 8


@pytest.mark.parametrize(
    ("cells", "area", "volume"),
    [
        ({"hexahedron": [range(8)], "quad": [[0, 1, 2, 3]], "line": [[0, 1]]}, 6, 1),
        ({"wedge": [[0, 1, 2, 4, 5, 6], [0, 2, 3, 4, 6, 7]]}, 6, 1),
        ({"pyramid": [[0, 1, 2, 3, 4]]}, 2 + 2**0.5, 1 / 3),
        ({"tetra10": [[0, 1, 3, 4, *[7] * 6]]}, 1.5 + 0.75**0.5, 1 / 6),
        ({"triangle": [[0, 1, 2]], "quad8": [[0, 1, 5, 4, *[7] * 4]]}, 1.5, 0),
    ],
)
def test_meshio_cells_give_their_outward_surface(cells, area, volume):
    mesh = Mesh(make_meshio_mesh(CUBE, **cells))
    assert mesh.area == pytest.approx(area)
    assert np.linalg.det(mesh.vertices[mesh.faces]).sum() / 6 == pytest.approx(volume, abs=1e-6)


def test_meshio_concave_polygons_points_and_unknown_cells():
    l_shape = [[2, 0], [2, 1], [1, 1], [1, 2], [0, 2], [0, 0]]
    assert Mesh(make_meshio_mesh(l_shape, polygon=[range(6)])).area == pytest.approx(3)
    assert Mesh(make_meshio_mesh(CUBE, vertex=[[0]])).vertices.shape == (8, 3)
    with pytest.raises(InvalidError, match="custom"):
        Mesh(make_meshio_mesh(CUBE, custom=[[0, 1, 2]]))


def test_scene_of_points_gives_its_transformed_points():
    scene = trimesh.Scene(trimesh.PointCloud(CUBE))
    translation = trimesh.transformations.translation_matrix([4, 0, 0])
    scene.add_geometry(trimesh.PointCloud(CUBE), transform=translation)
    cloud = Mesh(scene)
    assert len(cloud.vertices) == 16 and cloud.extents == pytest.approx((5, 1, 1))
    assert Mesh(trimesh.Scene(trimesh.creation.box())).area == pytest.approx(6)
