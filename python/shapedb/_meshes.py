"""Extracts the surface or the points from other libraries' containers."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .errors import InvalidError

Indices = NDArray[np.int64]

# The corners of each face, counter-clockwise from outside, in meshio's node order. A higher-order
# cell lists its corner nodes first.
_SURFACE_CELL_FACES: dict[str, Sequence[tuple[int, ...]]] = {
    "triangle": [(0, 1, 2)],
    "quad": [(0, 1, 2, 3)],
}
_VOLUME_CELL_FACES: dict[str, Sequence[tuple[int, ...]]] = {
    "tetra": [(0, 2, 1), (0, 1, 3), (1, 2, 3), (2, 0, 3)],
    "pyramid": [(0, 3, 2, 1), (0, 1, 4), (1, 2, 4), (2, 3, 4), (3, 0, 4)],
    "wedge": [(0, 2, 1), (3, 4, 5), (0, 1, 4, 3), (1, 2, 5, 4), (2, 0, 3, 5)],
    "hexahedron": [
        (0, 3, 2, 1),
        (4, 5, 6, 7),
        (0, 1, 5, 4),
        (1, 2, 6, 5),
        (2, 3, 7, 6),
        (3, 0, 4, 7),
    ],
}
_CELLS_WITHOUT_AREA = ("vertex", "line")


def collect_scene_geometry(scene: Any) -> Any:
    """Returns the meshes of a trimesh scene as one or, if it has none, its point clouds' points."""
    mesh = scene.to_mesh()
    if len(mesh.faces) > 0:
        return mesh
    clouds = [part.vertices for part in scene.dump() if not hasattr(part, "entities")]
    return np.concatenate([np.empty((0, 3)), *clouds])


def convert_cells_to_ply(source: Any) -> bytes:
    """Returns the surface of a meshio mesh or an Open3D tetrahedral mesh as a binary PLY file, so
    that its polygons are triangulated as a file's are."""
    if hasattr(source, "tetras"):
        return _write_ply(source.vertices, _collect_faces([("tetra", source.tetras)]))
    if not all(hasattr(block, "type") for block in source.cells):
        raise TypeError(f"mesh has cells that are not meshio cell blocks: {type(source)}")
    blocks = [(block.type, block.data) for block in source.cells]
    return _write_ply(source.points, _collect_faces(blocks))


def _collect_faces(blocks: Iterable[tuple[str, Any]]) -> list[Indices]:
    """Returns the surface cells, and the faces that belong to exactly one volume cell."""
    surface_faces: dict[int, list[Indices]] = defaultdict(list)
    volume_faces: dict[int, list[Indices]] = defaultdict(list)
    for cell_type, cells in blocks:
        family = re.sub(r"\d+$", "", cell_type)
        if len(cells) == 0 or family in _CELLS_WITHOUT_AREA:
            continue
        target = surface_faces if family in (*_SURFACE_CELL_FACES, "polygon") else volume_faces
        for faces in _list_cell_faces(family, cells):
            target[faces.shape[1]].append(faces)
    return [
        _select_faces(surface_faces[corner_count], volume_faces[corner_count])
        for corner_count in sorted({*surface_faces, *volume_faces})
    ]


def _list_cell_faces(family: str, cells: Any) -> list[Indices]:
    if family == "polyhedron":
        return [np.array([face], np.int64) for cell in cells for face in cell]
    nodes = np.asarray(cells, np.int64)
    if family == "polygon":
        return [nodes]
    face_corners = _SURFACE_CELL_FACES.get(family) or _VOLUME_CELL_FACES.get(family)
    if face_corners is None:
        raise InvalidError(f"invalid mesh: cell type {family!r} is not supported")
    return [nodes[:, corners] for corners in face_corners]


def _select_faces(surface_blocks: list[Indices], volume_blocks: list[Indices]) -> Indices:
    """Drops the interior faces of volume cells, and the surface cells that repeat any of their
    faces, as the tagged boundaries of a simulation mesh do."""
    faces = np.concatenate([*volume_blocks, *surface_blocks])
    if not volume_blocks:
        return faces
    is_volume_face = np.arange(len(faces)) < sum(map(len, volume_blocks))
    face_ids = np.unique(np.sort(faces, axis=1), axis=0, return_inverse=True)[1].ravel()
    cell_counts = np.bincount(face_ids[is_volume_face], minlength=len(faces))[face_ids]
    selected: Indices = faces[cell_counts == np.where(is_volume_face, 1, 0)]
    return selected


def _write_ply(points: Any, face_blocks: list[Indices]) -> bytes:
    vertices = np.asarray(points, "<f8")
    if vertices.ndim != 2 or vertices.shape[1] not in (2, 3):
        raise InvalidError(f"invalid mesh: points has shape {vertices.shape}, not [any, 3]")
    vertices = np.pad(vertices, [(0, 0), (0, 3 - vertices.shape[1])])
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {len(vertices)}"]
    header += [f"property double {axis}" for axis in "xyz"]
    if face_blocks:
        header.append(f"element face {sum(map(len, face_blocks))}")
        header.append("property list int int vertex_indices")
    sections = ["\n".join([*header, "end_header\n"]).encode(), vertices.tobytes()]
    for faces in face_blocks:
        if ((faces < 0) | (faces >= len(vertices))).any():
            raise InvalidError(
                f"invalid mesh: a cell uses a point outside 0 to {len(vertices) - 1}"
            )
        sections.append(np.insert(faces, 0, faces.shape[1], axis=1).astype("<i4").tobytes())
    return b"".join(sections)
