"""From files to stored codes: shapedb against FAISS, and against Open3D's FPFH with VLAD.

    pipeline.py MODELS SCRATCH

Leaves the archive of MODELS in SCRATCH/archive.
"""

import measure  # isort: skip

import multiprocessing
import sys
from functools import partial
from pathlib import Path

import faiss
import numpy as np
import open3d as o3d
from numpy.typing import NDArray

import shapedb

# The maximum number of files for per-file timings and for training the VLAD vocabulary.
MAX_SAMPLE_FILES = 100
FPFH_LENGTH = 33
BASELINE_NAME = "Open3D FPFH + VLAD"

Floats = NDArray[np.float32]


def compute_fpfh(path: Path) -> Floats:
    """Returns 3,000 features whose support is 0.4 of the root-mean-square radius."""
    mesh = o3d.io.read_triangle_mesh(str(path))
    cloud = mesh.sample_points_uniformly(3000, use_triangle_normal=True)
    radius = 0.4 * np.sqrt(np.asarray(cloud.points).var(axis=0).sum())
    neighborhood = o3d.geometry.KDTreeSearchParamHybrid(radius, 100)
    features = o3d.pipelines.registration.compute_fpfh_feature(cloud, neighborhood)
    return np.array(features.data.T, np.float32, order="C")


def compute_vlad(features: Floats, centroids: Floats) -> Floats:
    nearest = (features @ centroids.T - (centroids**2).sum(axis=1) / 2).argmax(axis=1)
    assignments = (nearest == np.arange(len(centroids))[:, None]).astype(np.float32)
    residuals = assignments @ features - assignments.sum(axis=1)[:, None] * centroids
    signed_roots = np.sign(residuals) * np.sqrt(np.abs(residuals))
    return signed_roots.ravel() / np.linalg.norm(signed_roots)


def train_centroids(features_by_model: list[Floats]) -> Floats:
    kmeans = faiss.Kmeans(FPFH_LENGTH, 64, niter=10)
    kmeans.train(np.concatenate(features_by_model))
    return kmeans.centroids


def index_with_open3d(paths: list[Path]) -> Floats:
    with multiprocessing.get_context("spawn").Pool(2) as pool:
        features_by_model = pool.map(compute_fpfh, paths, chunksize=8)
    centroids = train_centroids(features_by_model[:: len(paths) // MAX_SAMPLE_FILES + 1])
    return np.array([compute_vlad(features, centroids) for features in features_by_model])


def compare_first_index(models_directory: Path, paths: list[Path], scratch_directory: Path) -> None:
    result = measure.command("index", scratch_directory / "archive", models_directory, threads=2)
    task = f"First index of {len(paths)} files, two cores ({result.peak_megabytes:.0f} MB)"
    baseline_time = measure.seconds(index_with_open3d, paths)
    measure.print_comparison(task, [result.seconds], BASELINE_NAME, [baseline_time])


def compare_encoding(paths: list[Path]) -> None:
    features_by_model = [shapedb.Descriptor("pod").describe(path)[0] for path in paths[:84]]
    codebooks = {
        encoder: shapedb.Codebook.train(
            np.concatenate(features_by_model), encoder=encoder, epochs=1
        )
        for encoder in ("hssb", "ssb", "fssb")
    }
    inputs = features_by_model[:50]
    whitened_inputs = [codebooks["ssb"].whitening.apply(features) for features in inputs]
    index = faiss.IndexFlatIP(64)
    index.add(np.concatenate(whitened_inputs[:3])[:8000])
    faiss_times = measure.time_each(lambda features: index.search(features, 3), whitened_inputs)
    for encoder, codebook in codebooks.items():
        task = f"Encode 3,000 features, {encoder}, whitening included"
        shapedb_times = measure.time_each(codebook.encode, inputs)
        measure.print_comparison(task, shapedb_times, "FAISS flat top 3", faiss_times)


def compare_indexing_per_file(paths: list[Path], scratch_directory: Path) -> None:
    centroids = train_centroids([compute_fpfh(path) for path in paths[:10]])
    baseline_times = measure.time_each(
        lambda path: compute_vlad(compute_fpfh(path), centroids), paths
    )
    codebook_sources = {
        "general": scratch_directory / "general",
        "accurate": scratch_directory / "archive",
    }
    shapedb.Archive(codebook_sources["general"]).index(paths, preset="general")
    for preset, codebook_source in codebook_sources.items():
        archive = shapedb.Archive(scratch_directory / f"single-{preset}")
        shapedb_times = measure.time_each(partial(archive.index, codebook=codebook_source), paths)
        task = f"File to stored codes, `{preset}`, a commit each"
        measure.print_comparison(task, shapedb_times, BASELINE_NAME, baseline_times)
        archive = shapedb.Archive(scratch_directory / f"batch-{preset}")
        batch_time = measure.seconds(archive.index, paths, codebook=codebook_source)
        measure.print_comparison(
            f"File to stored codes, `{preset}`, mean in one run",
            [batch_time / len(paths)],
            BASELINE_NAME,
            [float(np.mean(baseline_times))],
        )


def compare_thread_counts(
    models_directory: Path, paths: list[Path], scratch_directory: Path
) -> None:
    archive_directory = scratch_directory / "archive"
    index_times = {}
    search_times = {}
    for threads in (1, 2):
        output_directory = scratch_directory / f"threads-{threads}"
        arguments = ["index", output_directory, models_directory, "--codebook", archive_directory]
        index_times[threads] = measure.command(*arguments, threads=threads).seconds
    for threads in (1, 2):
        arguments = ["search", archive_directory, *paths]
        search_times[threads] = measure.command(*arguments, threads=threads).seconds
    for task, times in (
        ("Index with a given codebook", index_times),
        ("Search with every file", search_times),
    ):
        measure.print_comparison(f"{task}, two threads", [times[2]], "one thread", [times[1]])


def main() -> None:
    models_directory, scratch_directory = map(Path, sys.argv[1:])
    paths, _ = shapedb.model_files(models_directory)
    sample_paths = paths[:: len(paths) // MAX_SAMPLE_FILES + 1]
    measure.print_comparison_header()
    compare_first_index(models_directory, paths, scratch_directory)
    compare_encoding(sample_paths)
    compare_indexing_per_file(sample_paths, scratch_directory)
    compare_thread_counts(models_directory, paths, scratch_directory)


if __name__ == "__main__":
    main()
