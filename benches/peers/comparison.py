"""Times `shapedb compare` against Open3D's registration and distance query on two large meshes.

    python benches/peers/comparison.py SCRATCH

Both read two PLY files of about 100,000 triangles: an irregular solid, and another mesh of it with a
bump, moved. Open3D registers FPFH features by RANSAC, refines by point-to-plane ICP, and finds each
mesh's vertex distances from the other. Both use one thread, and the times are CPU times.
"""

import measure  # isort: skip

import json
import os
import sys
import time
from pathlib import Path

import numpy as np
import open3d as o3d
import trimesh
from parts import compute_fpfh, downsample, registration
from revisions import compute_distances

RUN_COUNT = 5
BUMP_HEIGHT = 3.0
SAMPLE_COUNT = 20_000
VOXELS_PER_DIAGONAL = 50


def create_solid(segment_counts: tuple[int, int], bump_height: float) -> trimesh.Trimesh:
    mesh = trimesh.creation.uv_sphere(count=segment_counts)
    directions = np.array(mesh.vertices)
    x, y, z = directions.T
    radii = 1 + 0.15 * np.sin(4 * x + 1) * np.cos(3 * y) + 0.1 * np.sin(5 * z + 2 * x)
    vertices = directions * radii[:, None] * (50, 35, 25)
    mesh.vertices = vertices
    offsets = np.linalg.norm(directions - (0.6, 0, 0.8), axis=1) / 0.15
    heights = bump_height * np.maximum(1 - offsets**2, 0) ** 2
    mesh.vertices = vertices + heights[:, None] * mesh.vertex_normals
    return mesh


def compare_with_open3d(paths: list[Path]) -> float:
    """Returns the largest deviation."""
    meshes = [o3d.io.read_triangle_mesh(str(path)).compute_vertex_normals() for path in paths]
    voxel_size = np.linalg.norm(meshes[0].get_axis_aligned_bounding_box().get_extent())
    voxel_size /= VOXELS_PER_DIAGONAL
    clouds = [mesh.sample_points_uniformly(SAMPLE_COUNT) for mesh in meshes]
    source, target = (downsample(cloud, voxel_size) for cloud in clouds)
    coarse = registration.registration_ransac_based_on_feature_matching(
        source,
        target,
        compute_fpfh(source, voxel_size),
        compute_fpfh(target, voxel_size),
        mutual_filter=True,
        max_correspondence_distance=1.5 * voxel_size,
        checkers=[
            registration.CorrespondenceCheckerBasedOnEdgeLength(0.9),
            registration.CorrespondenceCheckerBasedOnDistance(1.5 * voxel_size),
        ],
        criteria=registration.RANSACConvergenceCriteria(100_000, 0.999),
    )
    estimator = registration.TransformationEstimationPointToPlane()
    fine = registration.registration_icp(
        *clouds, 0.4 * voxel_size, coarse.transformation, estimator
    )
    meshes[0].transform(fine.transformation)
    a, b = (trimesh.Trimesh(mesh.vertices, mesh.triangles, process=False) for mesh in meshes)
    return float(
        max(compute_distances(a.vertices, b).max(), compute_distances(b.vertices, a).max())
    )


def main() -> None:
    paths = [Path(sys.argv[1]) / name for name in ("original.ply", "revision.ply")]
    pose = trimesh.transformations.euler_matrix(0.7, 2.1, -1.3)
    pose[:3, 3] = (30, -80, 12)
    meshes = [create_solid((160, 160), 0), create_solid((170, 150), BUMP_HEIGHT)]
    meshes[1].apply_transform(pose)
    for mesh, path in zip(meshes, paths, strict=True):
        mesh.export(path)
    own_times, peer_times = [], []
    for _ in range(RUN_COUNT):
        start = sum(os.times()[2:4])
        result = json.loads(measure.command("compare", *paths, "--json").output)
        own_times.append(sum(os.times()[2:4]) - start)
        start = time.process_time()
        peer_deviation = compare_with_open3d(paths)
        peer_times.append(time.process_time() - start)
    print(f"triangles: {len(meshes[0].faces)} and {len(meshes[1].faces)}; bump: {BUMP_HEIGHT}")
    print(f"largest deviation: shapedb {result['max_deviation']:.3f}, Open3D {peer_deviation:.3f}")
    measure.print_comparison_header()
    measure.print_comparison("compare", own_times, "Open3D", peer_times)


if __name__ == "__main__":
    main()
