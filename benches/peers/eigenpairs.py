"""The first Laplace-Beltrami eigenpairs: shapedb against SciPy's `eigsh`.

shapedb's time includes welding and building the operator; SciPy's does not.
"""

import measure  # isort: skip

import time

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import eigsh
from scipy.spatial import ConvexHull

import shapedb

Floats = NDArray[np.float64]
Faces = NDArray[np.int32]


def generate_surface(count: int) -> tuple[Floats, Faces]:
    """Returns a closed asymmetric surface with `count` vertices."""
    height = 1 - (2 * np.arange(count) + 1) / count
    angle = np.arange(count) * np.pi * (3 - np.sqrt(5))
    ring_radius = np.sqrt(1 - height**2)
    sphere = np.column_stack([ring_radius * np.cos(angle), ring_radius * np.sin(angle), height])
    displacements = np.sin(sphere @ np.random.default_rng(0).normal(0, 3, (3, 6))).mean(axis=1)
    vertices = sphere * (1 + 0.6 * displacements[:, None]) * [1.5, 1, 0.7]
    return vertices, ConvexHull(sphere).simplices


def solve_with_scipy(vertices: Floats, faces: Faces, count: int) -> tuple[float, Floats]:
    """Returns the time and eigenvalues of shift-invert ARPACK on the normalized Laplacian."""
    vertex_count = len(vertices)
    weights = sparse.csc_matrix((vertex_count, vertex_count))
    areas = np.zeros(vertex_count)
    for rotation in range(3):
        apex, left, right = np.roll(faces, rotation, axis=1).T
        u = vertices[left] - vertices[apex]
        v = vertices[right] - vertices[apex]
        double_areas = np.linalg.norm(np.cross(u, v), axis=1)
        cotangents = (u * v).sum(axis=1) / double_areas
        weights += sparse.csc_matrix(
            (cotangents / 2, (left, right)), shape=(vertex_count, vertex_count)
        )
        areas += np.bincount(apex, double_areas / 6, vertex_count)
    scale = sparse.diags(areas**-0.5)
    operator = (scale @ sparse.csgraph.laplacian(weights + weights.T) @ scale).tocsc()
    start = time.perf_counter()
    values, _ = eigsh(operator, count, sigma=-0.01, tol=1e-6)  # The tolerance that shapedb uses.
    return time.perf_counter() - start, np.sort(values)


def main() -> None:
    vertices, faces = generate_surface(9000)
    mesh = shapedb.Mesh(vertices, faces)
    runs = [solve_with_scipy(vertices, faces, 300) for _ in range(3)]
    scipy_times, eigenvalues = zip(*runs, strict=True)
    np.testing.assert_allclose(mesh.spectrum(300).values[1:], eigenvalues[0][1:], rtol=1e-5)
    measure.print_comparison_header()
    shapedb_times = measure.time_each(mesh.spectrum, [300] * 3)
    measure.print_comparison(
        "300 eigenpairs, 9,000 vertices", shapedb_times, "scipy `eigsh`", list(scipy_times)
    )


if __name__ == "__main__":
    main()
