"""Real scans: shapedb's part search against Open3D and OpenCV, which are told the model and scale.

SCANS has `models/`, `queries/` and `truth.json`, which maps the name of each query to its `kind`
and a list `expected`. The first entry of that list has the path of the `model`, some `points` of
the scan that lie on it, and the 4 x 4 `transform` from the scan to the model. ARCHIVE contains
the files of `models/`, and any others.

Times are CPU times. They include reading the scan, but not preparing the model, which shapedb does
in `index`.
"""

import measure  # isort: skip

import argparse
import filecmp
import json
import time
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import open3d as o3d
from numpy.typing import NDArray
from scipy.spatial.distance import pdist

import shapedb

registration = o3d.pipelines.registration
PointCloud = o3d.geometry.PointCloud
Matrix = NDArray[np.float64]

# A pose is correct if this fraction of the scan's points is near the model, and false below the
# second. "Near" is relative to the diameter of the points.
MIN_CORRECT_OVERLAP = 0.9
MAX_FALSE_OVERLAP = 0.8
DISTANCE_TOLERANCE = 0.04
SCALE_TOLERANCE = 0.1

MODEL_SAMPLE_COUNT = 50_000
VOXELS_PER_DIAGONAL = 50
# Both clouds are thinned to this fraction of the model's diagonal before point pairs are formed.
# OpenCV's own grid divides each side of the bounding box equally, which keeps far more points.
PPF_SAMPLING_STEP = 0.05
PPF_SCENE_GRID_STEP = 0.01
PPF_REFERENCE_FRACTION = 0.2
PPF_REFINED_COUNT = 5


class Scan(NamedTuple):
    path: Path
    kind: str
    model: Path
    points: Matrix
    scale: float


class Pose(NamedTuple):
    """A transform from the coordinates of a scan to those of `model`."""

    model: Path
    transform: Matrix


class Outcome(NamedTuple):
    is_found: bool
    pose_count: int
    false_count: int
    seconds: float


class Model(NamedTuple):
    cloud: PointCloud
    diagonal: float

    @property
    def voxel_size(self) -> float:
        return self.diagonal / VOXELS_PER_DIAGONAL


# Prepares everything that does not depend on the scan's points, and returns the call to time.
Method = Callable[[Scan], Callable[[], list[Pose]]]


def get_scale(transform: Matrix) -> float:
    return float(np.linalg.norm(transform[:3, 0]))


def read_scans(directory: Path) -> list[Scan]:
    scans = []
    for name, case in json.loads((directory / "truth.json").read_text()).items():
        expected = case["expected"][0]
        path = directory / "queries" / name
        scale = get_scale(np.array(expected["transform"]))
        points = np.array(expected["points"])
        scans.append(Scan(path, case["kind"], directory / expected["model"], points, scale))
    return scans


@cache
def read_mesh(path: Path) -> o3d.geometry.TriangleMesh:
    mesh = shapedb.Mesh(path)
    vertices = o3d.utility.Vector3dVector(np.array(mesh.vertices))
    return o3d.geometry.TriangleMesh(vertices, o3d.utility.Vector3iVector(mesh.faces.astype("i4")))


@cache
def sample_model(path: Path) -> Model:
    mesh = read_mesh(path)
    cloud = mesh.sample_points_uniformly(MODEL_SAMPLE_COUNT, use_triangle_normal=True)
    return Model(cloud, float(np.linalg.norm(mesh.get_max_bound() - mesh.get_min_bound())))


def read_scaled_scan(scan: Scan) -> PointCloud:
    return o3d.io.read_point_cloud(str(scan.path)).scale(scan.scale, np.zeros(3))


def create_pose(scan: Scan, scaled_scan_to_model: Matrix) -> Pose:
    return Pose(scan.model, scaled_scan_to_model @ np.diag([scan.scale] * 3 + [1]))


def downsample(cloud: PointCloud, voxel_size: float) -> PointCloud:
    """Returns a point for each voxel, with an estimated normal that agrees with any given one."""
    cloud = cloud.voxel_down_sample(voxel_size)
    cloud.estimate_normals(o3d.geometry.KDTreeSearchParamHybrid(2 * voxel_size, 30))
    return cloud


def compute_fpfh(cloud: PointCloud, voxel_size: float) -> registration.Feature:
    neighborhood = o3d.geometry.KDTreeSearchParamHybrid(5 * voxel_size, 100)
    return registration.compute_fpfh_feature(cloud, neighborhood)


def prepare_open3d(scan: Scan) -> Callable[[], list[Pose]]:
    """FPFH, RANSAC and point-to-plane ICP, with the settings of Open3D's tutorial."""
    model = sample_model(scan.model)
    voxel_size = model.voxel_size
    max_distance = 1.5 * voxel_size
    target = downsample(PointCloud(model.cloud.points), voxel_size)
    target_features = compute_fpfh(target, voxel_size)

    def register_scan() -> list[Pose]:
        source = downsample(read_scaled_scan(scan), voxel_size)
        coarse = registration.registration_ransac_based_on_feature_matching(
            source,
            target,
            compute_fpfh(source, voxel_size),
            target_features,
            True,
            max_distance,
            checkers=[
                registration.CorrespondenceCheckerBasedOnEdgeLength(0.9),
                registration.CorrespondenceCheckerBasedOnDistance(max_distance),
            ],
            criteria=registration.RANSACConvergenceCriteria(100_000, 0.999),
        )
        estimator = registration.TransformationEstimationPointToPlane()
        refined = registration.registration_icp(
            source, target, max_distance, coarse.transformation, estimator
        )
        return [create_pose(scan, refined.transformation)]

    return register_scan


def to_opencv_cloud(cloud: PointCloud) -> NDArray[np.float32]:
    return np.hstack([cloud.points, cloud.normalize_normals().normals], dtype=np.float32)


def thin_for_point_pairs(cloud: PointCloud, model: Model) -> NDArray[np.float32]:
    """Keeps one original point of each voxel, since a mean would blend opposite normals."""
    points = to_opencv_cloud(cloud)
    voxels = np.floor(points[:, :3] / (PPF_SAMPLING_STEP * model.diagonal))
    return points[np.unique(voxels, axis=0, return_index=True)[1]]


@cache
def train_ppf_detector(path: Path) -> cv2.ppf_match_3d.PPF3DDetector:
    detector = cv2.ppf_match_3d.PPF3DDetector(PPF_SAMPLING_STEP, PPF_SAMPLING_STEP)
    model = sample_model(path)
    detector.trainModel(thin_for_point_pairs(model.cloud, model))
    return detector


def prepare_opencv(scan: Scan) -> Callable[[], list[Pose]]:
    """Point-pair features, then OpenCV's ICP from the poses with most votes.

    Point pairs need oriented normals. The sensor's position is not recorded, so the normals are
    made consistent, and the better of their two signs is taken.
    """
    model = sample_model(scan.model)
    detector = train_ppf_detector(scan.model)
    target = downsample(model.cloud, model.voxel_size)
    target_points = to_opencv_cloud(target)

    def register_scan() -> list[Pose]:
        source = downsample(read_scaled_scan(scan), model.voxel_size)
        source.orient_normals_consistent_tangent_plane(10)
        transforms = []
        for sign in (1, -1):
            signs = np.float32([1, 1, 1, sign, sign, sign])
            sparse_points = signs * thin_for_point_pairs(source, model)
            poses = detector.match(sparse_points, PPF_REFERENCE_FRACTION, PPF_SCENE_GRID_STEP)
            _, poses = cv2.ppf_match_3d.ICP(100).registerModelToScene(
                target_points, signs * to_opencv_cloud(source), poses[:PPF_REFINED_COUNT]
            )
            transforms += [np.linalg.inv(pose.pose) for pose in poses]

        def compute_fitness(transform: Matrix) -> float:
            result = registration.evaluate_registration(source, target, model.voxel_size, transform)
            return float(result.fitness)

        return [create_pose(scan, max(transforms, key=compute_fitness))]

    return register_scan


def create_shapedb_method(archive_path: Path) -> Method:
    archive = shapedb.Archive(archive_path)

    def search_scan(scan: Scan) -> list[Pose]:
        hits = archive.search(scan.path, part=True)
        return [Pose(Path(hit.key), entry.transform) for hit in hits for entry in hit.instances]

    return lambda scan: lambda: search_scan(scan)


def compute_overlap(scan: Scan, pose: Pose) -> float:
    """Returns the fraction of the scan's points that `pose` puts near the model's triangles."""
    points = scan.points @ pose.transform[:3, :3].T + pose.transform[:3, 3]
    surface = o3d.t.geometry.RaycastingScene()
    surface.add_triangles(o3d.t.geometry.TriangleMesh.from_legacy(read_mesh(pose.model)))
    distances = surface.compute_distance(points.astype(np.float32)).numpy()
    return float(np.mean(distances <= DISTANCE_TOLERANCE * pdist(points).max()))


def evaluate_method(method: Method, scan: Scan) -> Outcome:
    find_poses = method(scan)
    start = time.process_time()
    poses = find_poses()
    seconds = time.process_time() - start
    overlaps = [compute_overlap(scan, pose) for pose in poses]
    is_found = any(
        overlap >= MIN_CORRECT_OVERLAP
        and abs(get_scale(pose.transform) / scan.scale - 1) <= SCALE_TOLERANCE
        and filecmp.cmp(pose.model, scan.model, shallow=False)
        for pose, overlap in zip(poses, overlaps, strict=True)
    )
    false_count = sum(overlap < MAX_FALSE_OVERLAP for overlap in overlaps)
    return Outcome(is_found, len(poses), false_count, seconds)


def print_rows(method_name: str, scans: list[Scan], outcomes: list[Outcome]) -> None:
    outcomes_by_kind = defaultdict(list)
    for scan, outcome in zip(scans, outcomes, strict=True):
        outcomes_by_kind[scan.kind].append(outcome)
    for kind, group in [*outcomes_by_kind.items(), ("all", outcomes)]:
        is_found, pose_counts, false_counts, seconds = zip(*group, strict=True)
        false_poses = f"{sum(false_counts)} of {sum(pose_counts)}"
        median = measure.duration(float(np.median(seconds)))
        measure.row(method_name, kind, len(group), f"{np.mean(is_found):.0%}", false_poses, median)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("archive", type=Path, metavar="ARCHIVE")
    parser.add_argument("scans", type=Path, metavar="SCANS")
    names = ["shapedb", "open3d", "opencv"]
    parser.add_argument("--methods", nargs="+", choices=names, default=names)
    arguments = parser.parse_args()

    o3d.utility.set_verbosity_level(o3d.utility.VerbosityLevel.Error)
    o3d.utility.random.seed(0)
    o3d.utility.set_max_threads(1)
    cv2.setNumThreads(1)
    methods: dict[str, Method] = {
        "shapedb": create_shapedb_method(arguments.archive),
        "open3d": prepare_open3d,
        "opencv": prepare_opencv,
    }
    scans = read_scans(arguments.scans)
    measure.header("Method", "Kind", "Scans", "Found", "False poses", "Median time")
    for name in arguments.methods:
        print_rows(name, scans, [evaluate_method(methods[name], scan) for scan in scans])


if __name__ == "__main__":
    main()
