"""Measures `clusters` against HDBSCAN, and how `clusters` and `duplicates --tolerance` scale.

    python benches/peers/grouping.py accuracy DATABASE [LABELS]
    python benches/peers/grouping.py scaling SCRATCH [--count 200]

LABELS has a file name and a class on each line, separated by a tab. Without it, a model's class is
its directory. Requires NumPy, scikit-learn, trimesh and the shapedb package.
"""

import measure  # isort: skip

import argparse
import json
import resource
from pathlib import Path

import numpy as np
import trimesh
from numpy.random import Generator
from sklearn.cluster import HDBSCAN
from sklearn.metrics import adjusted_mutual_info_score

import shapedb

MIN_CLUSTER_SIZES = (2, 3, 5, 10)
TOLERANCE = 0.5
# Each generated part has this many revisions, so groups keep their size as the archive grows.
REVISION_COUNT = 2


def compute_distances(database: shapedb.Database, keys: list[str]) -> np.ndarray:
    """Returns 1 minus the score of each pair, for channels that use the cosine."""
    scores = np.zeros((len(keys), len(keys)))
    for channel in database.channels:
        vectors = np.zeros((len(keys), channel.bits), np.float32)
        for vector, key in zip(vectors, keys, strict=True):
            for histogram in database[key].sums():
                if histogram.channel == channel.name:
                    vector[histogram.bits] = np.sqrt(histogram.counts)
        if channel.bit_weights is not None:
            vectors *= channel.bit_weights
        vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-20)
        scores += channel.weight * (vectors @ vectors.T)
    distances = 1 - scores / sum(channel.weight for channel in database.channels)
    np.fill_diagonal(distances, 0)
    return np.maximum(distances, 0)


def print_accuracy(path: Path, labels_path: Path | None) -> None:
    database = shapedb.Database.open(path)
    keys = database.keys()
    classes = [str(Path(key).parent) for key in keys]
    if labels_path:
        class_by_name = dict(line.split("\t") for line in labels_path.read_text().splitlines())
        classes = [class_by_name[Path(key).name] for key in keys]
    lines = measure.command("clusters", path, "--json").output.splitlines()
    cluster_by_key = {
        member["key"]: number
        for number, line in enumerate(lines)
        for member in json.loads(line)["members"]
    }
    results = {"shapedb": np.array([cluster_by_key.get(key, -1) for key in keys])}
    distances = compute_distances(database, keys)
    for size in MIN_CLUSTER_SIZES:
        peer = HDBSCAN(min_cluster_size=size, metric="precomputed", copy=True)
        results[f"HDBSCAN, min_cluster_size {size}"] = peer.fit_predict(distances)
    measure.header("Method", "Clusters", "Unclustered", "AMI, unclustered as one", "as singletons")
    for name, labels in results.items():
        singletons = np.where(labels < 0, -1 - np.arange(len(keys)), labels)
        scores = [f"{adjusted_mutual_info_score(classes, row):.3f}" for row in (labels, singletons)]
        measure.row(name, labels.max() + 1, np.sum(labels < 0), *scores)


def generate_shafts(count: int, rng: Generator) -> dict[str, trimesh.Trimesh]:
    """Returns stepped shafts of random dimensions, each with revisions within the tolerance."""
    shafts = {}
    for index in range(count):
        if index % (REVISION_COUNT + 1) == 0:
            radii = rng.uniform(3, 15, 3)
            heights = np.cumsum(rng.uniform(5, 30, 3))
        top = heights[2] + rng.uniform(0, TOLERANCE)
        profile_radii = [0, *np.repeat(radii, 2), 0]
        profile_heights = [0, 0, *np.repeat(heights[:2], 2), top, top]
        profile = np.stack([profile_radii, profile_heights], 1)
        shafts[f"shaft-{index:06}"] = trimesh.creation.revolve(profile, sections=24)
    return shafts


def measure_cpu_seconds(*arguments: object) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    measure.command(*arguments)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def print_scaling(scratch: Path, count: int) -> None:
    paths = [scratch / f"shafts-{size}" for size in (count, 10 * count)]
    for path, size in zip(paths, (count, 10 * count), strict=True):
        if not path.exists():
            shafts = generate_shafts(size, np.random.default_rng(size))
            codebook = None if path == paths[0] else paths[0]
            shapedb.Archive(path).index(shafts, preset="general", codebook=codebook)
    measure.header("Command", f"{count} models", f"{10 * count} models", "Ratio")
    for name, *options in (["clusters"], ["duplicates", "--tolerance", str(TOLERANCE)]):
        small, large = (measure_cpu_seconds(name, path, *options) for path in paths)
        measure.row(name, measure.duration(small), measure.duration(large), f"{large / small:.1f}x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=["accuracy", "scaling"])
    parser.add_argument("directory", type=Path)
    parser.add_argument("labels", type=Path, nargs="?")
    parser.add_argument("--count", type=int, default=200)
    arguments = parser.parse_args()
    if arguments.task == "accuracy":
        print_accuracy(arguments.directory, arguments.labels)
    else:
        print_scaling(arguments.directory, arguments.count)


if __name__ == "__main__":
    main()
