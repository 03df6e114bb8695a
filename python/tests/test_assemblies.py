"""Assemblies through the Python interface."""

import zipfile

import numpy as np
import pytest
import trimesh

import shapedb

OFFSETS = [0.0, 40.0, 80.0]


def build_spacer(height):
    return trimesh.creation.annulus(2.0, 4.0, height, sections=24)


@pytest.fixture
def library(tmp_path):
    """A ZIP file with a glTF scene of three spacers and a block, and the spacer as a file."""
    scene = trimesh.Scene()
    scene.add_geometry(trimesh.creation.box([9, 20, 30]).apply_translation([0, 50, 0]), "block")
    for index, offset in enumerate(OFFSETS):
        transform = trimesh.transformations.translation_matrix([offset, 0, 0])
        scene.add_geometry(build_spacer(10.0), f"spacer{index}", transform=transform)
    directory = tmp_path / "library"
    directory.mkdir()
    with zipfile.ZipFile(directory / "kit.zip", "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("frame.glb", scene.export(file_type="glb"))
    build_spacer(10.0).export(directory / "spacer.stl")
    return directory


def test_components_are_listed_located_and_searched(archive, library, tmp_path):
    frame = library / "kit.zip" / "frame.glb"
    scene = shapedb.read_scene(frame)
    offsets = sorted(item.transform[0, 3] for item in scene.instances if "spacer" in item.name_path)
    assert offsets == OFFSETS

    assemblies = shapedb.Archive(tmp_path / "db")
    assemblies.index(library, codebook=archive.database)
    assert list(assemblies) == [str(frame), str(library / "spacer.stl")]
    rows, missing_parts = assemblies.list_components(frame)
    assert [row.instance_count for row in rows] == [3, 1] and not missing_parts
    assert rows[0].matching_files == [str(library / "spacer.stl")]

    (hit,) = assemblies.search(build_spacer(10.0), part=True, where="format = gltf")
    centers = sorted(instance.transform[0, 3] for instance in hit.instances)
    np.testing.assert_allclose(centers, OFFSETS, atol=1e-3)

    similar = assemblies.search(build_spacer(12.0), 1, components=True)
    assert (similar[0].key, similar[0].instance_count) == (str(frame), 3)
    assert similar[0].description == "near copy within 2"
    assert "spacer" in similar[0].component and "data:image/png" in similar._repr_html_()
    with pytest.raises(shapedb.InvalidError, match="components"):
        assemblies.search(frame, components=True, part=True)
