"""Measures `compare` and near-copy search on revisions of real CAD parts.

    python benches/peers/revisions.py PARTS SCRATCH [--db DATABASE] [--count 100] [--seed 0]

PARTS is a directory of STL solids, and DATABASE an archive that contains them. Each revision has a
hole or a boss added by a Boolean operation, and is then meshed again and moved. The expected areas
come from the faces that the operation cut, and the expected deviation from Open3D's distance query
in the known pose. Requires NumPy, manifold3d, Open3D, SciPy and trimesh.
"""

import measure  # isort: skip

import argparse
import json
from pathlib import Path
from typing import Any

import manifold3d
import numpy as np
import open3d
import trimesh
from numpy.random import Generator
from scipy.spatial.transform import Rotation

REMESHINGS = ("subdivided", "simplified", "clustered")
MAX_TRIANGLE_COUNT = 20_000
MAX_DEVIATION_ERROR = 0.05
MAX_AREA_ERROR = 0.15


def to_solid(mesh: trimesh.Trimesh) -> manifold3d.Manifold:
    vertices = np.array(mesh.vertices, np.float32)
    return manifold3d.Manifold(manifold3d.Mesh(vertices, np.array(mesh.faces, np.uint32)))


def to_trimesh(solid: manifold3d.Manifold) -> trimesh.Trimesh:
    mesh = solid.to_mesh()
    return trimesh.Trimesh(mesh.vert_properties[:, :3], mesh.tri_verts, process=False)


def compute_distances(points: np.ndarray, mesh: trimesh.Trimesh) -> np.ndarray:
    scene = open3d.t.geometry.RaycastingScene()
    scene.add_triangles(np.array(mesh.vertices, np.float32), np.array(mesh.faces, np.uint32))
    return scene.compute_distance(np.array(points, np.float32)).numpy()


def add_feature(
    original: trimesh.Trimesh, kind: str, rng: Generator
) -> tuple[manifold3d.Manifold, dict[str, float]] | None:
    """Returns the revised solid and the expected figures, or None if the feature misses."""
    size = np.linalg.norm(original.extents)
    width = np.sort(original.extents)[1]
    radius = rng.uniform(0.03, 0.08) * width
    height = rng.uniform(0.08, 0.2) * width
    points, faces = trimesh.sample.sample_surface(original, 1, seed=int(rng.integers(2**31)))
    start, end = (-height, height) if kind == "hole" else (-0.3 * radius, height)
    if kind == "hole" and rng.random() < 0.5:
        start = -size
    axis = points[0] + np.outer([start, end], original.face_normals[faces[0]])
    tool = to_solid(trimesh.creation.cylinder(radius, segment=axis, sections=24)).as_original()
    solid = to_solid(original)
    revised = solid - tool if kind == "hole" else solid + tool
    arrays = revised.to_mesh()
    run_lengths = np.diff(arrays.run_index) // 3
    is_added = np.repeat(np.array(arrays.run_original_id) == tool.original_id(), run_lengths)
    mesh = to_trimesh(revised)
    if not is_added.any() or len(revised.decompose()) != len(solid.decompose()):
        return None
    added_area = mesh.area_faces[is_added].sum()
    added = mesh.submesh([np.flatnonzero(is_added)], append=True)
    enclosed = to_trimesh(solid ^ tool)
    added_points = np.vstack([added.sample(20_000), added.vertices])
    enclosed_points = enclosed.sample(40_000)
    removed_points = enclosed_points[compute_distances(enclosed_points, original) < 1e-5 * size]
    if len(removed_points) == 0:
        return None
    deviations = compute_distances(added_points, original), compute_distances(removed_points, mesh)
    return revised, {
        "max_deviation": float(np.concatenate(deviations).max()),
        "added_area": float(added_area),
        "removed_area": float(original.area - (mesh.area - added_area)),
    }


def remesh(solid: manifold3d.Manifold, method: str, extents: np.ndarray) -> trimesh.Trimesh:
    """`subdivided` keeps the surface. The other two methods move it, by about 0.1% of its size."""
    size = np.linalg.norm(extents)
    if method == "simplified":
        solid = solid.as_original().simplify(0.002 * np.sort(extents)[1])
    mesh = to_trimesh(solid.refine_to_length(size / 25))
    if method != "clustered":
        return mesh
    mesh = to_trimesh(solid.refine_to_length(size / 60))
    cell_size = min(np.sort(extents)[1] / 60, extents.min() / 4)
    cells = np.floor(mesh.vertices / cell_size).astype(int)
    _, labels, counts = np.unique(cells, axis=0, return_inverse=True, return_counts=True)
    sums = np.stack([np.bincount(labels, column) for column in mesh.vertices.T], 1)
    mesh = trimesh.Trimesh(sums / counts[:, None], labels[mesh.faces], process=False)
    mesh.update_faces(mesh.nondegenerate_faces() & mesh.unique_faces())
    return mesh


def write_revisions(parts: Path, scratch: Path, count: int, seed: int) -> list[dict[str, Any]]:
    """Writes `count` revisions, each once for every method of remeshing."""
    rng = np.random.default_rng(seed)
    paths = sorted(path for path in parts.resolve().rglob("*") if path.suffix.lower() == ".stl")
    cases: list[dict[str, Any]] = []
    for index in rng.permutation(len(paths)):
        if len(cases) == count:
            break
        original = trimesh.load_mesh(paths[index])
        if not 0 < len(original.faces) <= MAX_TRIANGLE_COUNT or not original.is_volume:
            continue
        original.apply_translation(-original.bounds.mean(0))
        kind = ("hole", "boss")[len(cases) % 2]
        if (revision := add_feature(original, kind, rng)) is None:
            continue
        pose = np.eye(4)
        pose[:3, :3] = Rotation.random(rng=rng).as_matrix()
        pose[:3, 3] = rng.normal(size=3) * original.scale
        name = f"{len(cases):03}-{kind}"
        for method in REMESHINGS:
            mesh = remesh(revision[0], method, original.extents).apply_transform(pose)
            mesh.faces = rng.permutation(mesh.faces)
            mesh.export(scratch / f"{name}-{method}.stl")
        cases.append({"name": name, "original": str(paths[index]), "expected": revision[1]})
    return cases


def is_close(result: dict[str, Any], expected: dict[str, float], field: str, error: float) -> bool:
    return result[field] is not None and abs(result[field] / expected[field] - 1) <= error


def measure_comparisons(cases: list[dict[str, Any]], revisions: list[Path]) -> list[int]:
    """Returns how many deviations are close, how many pairs of areas, and how many of both."""
    outcomes = []
    for case, revision in zip(cases, revisions, strict=True):
        result = json.loads(measure.command("compare", case["original"], revision, "--json").output)
        has_deviation = is_close(result, case["expected"], "max_deviation", MAX_DEVIATION_ERROR)
        has_areas = all(
            is_close(result, case["expected"], field, MAX_AREA_ERROR)
            for field in ("added_area", "removed_area")
        )
        outcomes.append([has_deviation, has_areas, has_deviation and has_areas])
    return np.sum(outcomes, axis=0).tolist()


def count_first_hits(cases: list[dict[str, Any]], revisions: list[Path], database: Path) -> int:
    """Returns how often the first hit is a near copy, and is the original or a copy of that."""
    lines = measure.command("search", database, *revisions, "-k", 1, "--json").output.splitlines()
    correct_count = 0
    for case, line in zip(cases, lines, strict=True):
        [hit] = json.loads(line)["hits"]
        relation = "identical"
        if hit["key"] != case["original"]:
            output = measure.command("compare", case["original"], hit["key"], "--json").output
            relation = json.loads(output)["relation"]
        if hit.get("relation") == "near-copy" and relation in ("identical", "same-shape"):
            correct_count += 1
        else:
            print(f"{case['name']}: {case['original']} -> {hit['key']} ({hit.get('relation')})")
    return correct_count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", type=Path)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--db", type=Path)
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    scratch = arguments.scratch / f"revisions-{arguments.seed}-{arguments.count}"
    scratch.mkdir(parents=True, exist_ok=True)
    listing = scratch / "cases.json"
    if not listing.exists():
        cases = write_revisions(arguments.parts, scratch, arguments.count, arguments.seed)
        listing.write_text(json.dumps(cases))
    cases = json.loads(listing.read_text())
    measure.header("Remeshing", "Deviation within 5%", "Areas within 15%", "Both", "Original first")
    for method in REMESHINGS:
        revisions = [scratch / f"{case['name']}-{method}.stl" for case in cases]
        first_count = count_first_hits(cases, revisions, arguments.db) if arguments.db else ""
        measure.row(method, *measure_comparisons(cases, revisions), first_count)


if __name__ == "__main__":
    main()
