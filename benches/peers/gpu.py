"""The GPU backend beside PyTorch and the CPU, on all cores, from host memory to host memory.

    python benches/peers/gpu.py MODELS CLASSES SCRATCH [encode] [train] [search] [index]

MODELS is a directory of at least 400 real meshes, and CLASSES a table that `shapedb eval` reads.
It requires the package built with the `gpu` feature, and PyTorch with CUDA.
"""

import os

os.environ.setdefault("BENCH_THREADS", str(os.cpu_count()))

import itertools
import json
import shutil
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path

import measure
import numpy as np
import torch
import torch_baselines
from torch_baselines import Features, Settings

import shapedb

THREAD_COUNT = int(os.environ["BENCH_THREADS"])
FEATURE_COUNT = 1_000_000
SAMPLE_COUNT = 250_000
ROW_COUNT = 100_000
QUERY_COUNT = 1000
BIT_COUNT = 8000
# The features of a model that its histogram counts. Those of part search follow them.
POD_FEATURE_COUNT = 3000
# A codebook of this size leaves almost no work to the kernels, so it times everything else.
MIN_UNIT_COUNT = 16
REPETITIONS = 15
SLOW_REPETITIONS = 3
SELECTIONS = ["argmax", "topk"]
STAGINGS = ["pinned", "pageable"]


def measure_median(work: Callable[[], object], repetitions: int = REPETITIONS) -> float:
    """Returns the median seconds of `work`, after one untimed call."""
    work()
    return float(np.median(measure.time_repeatedly(work, repetitions)))


def measure_fastest(work: Callable[..., object], choices: Iterable[object]) -> tuple[float, object]:
    """Returns the median seconds of `work` at the fastest of `choices`, and that choice."""

    def measure_minimum(choice: object) -> float:
        return min(measure.time_repeatedly(partial(work, choice), SLOW_REPETITIONS))

    fastest = min(choices, key=measure_minimum)
    return measure_median(partial(work, fastest)), fastest


def list_settings(chunk_sizes: list[int]) -> list[Settings]:
    return list(itertools.starmap(Settings, itertools.product(chunk_sizes, SELECTIONS, STAGINGS)))


def print_comparison(work: str, gpu: float, cpu: float, peer: tuple[float, object]) -> None:
    peer_seconds, settings = peer
    times = map(measure.duration, (gpu, cpu, peer_seconds))
    measure.header("Work", "GPU", "CPU", "PyTorch", "PyTorch / GPU", "PyTorch's fastest settings")
    measure.row(work, *times, f"{peer_seconds / gpu:.2f}x", settings)


def print_gpu_time(label: str, work: Callable[..., object]) -> None:
    print(f"{label}: {measure.duration(measure_median(partial(work, device='gpu')))}", flush=True)


@cache
def describe_models(models: Path) -> Features:
    """Returns FEATURE_COUNT real POD features, reduced to 64 dimensions, in random order."""
    descriptor = shapedb.Descriptor("pod")
    with ThreadPoolExecutor(THREAD_COUNT) as pool:
        described = pool.map(descriptor.describe, shapedb.model_files(models)[0][:400])
        features = np.concatenate([values for values, _ in described])
    features = features[np.random.default_rng(0).permutation(len(features))[:FEATURE_COUNT]]
    return shapedb.Whitening(features, 64, strength=0).apply(features)


def benchmark_encoding(models: Path) -> None:
    features = describe_models(models)
    train = partial(shapedb.Codebook.train, features[:SAMPLE_COUNT], device="gpu")
    for unit_count in (8000, 32000):
        encode = partial(train(units=unit_count).encode, features)
        np.testing.assert_array_equal(encode(device="gpu"), encode())
        peer = torch_baselines.Encoder(features.shape[1], unit_count)
        print_comparison(
            f"encode {len(features):,} features, {unit_count:,} units",
            measure_median(partial(encode, device="gpu")),
            measure_median(encode, SLOW_REPETITIONS),
            measure_fastest(partial(peer.encode, features), list_settings([8192, 65536])),
        )
    encode = partial(train(units=MIN_UNIT_COUNT).encode, features)
    print_gpu_time(f"Host work and transfers, with {MIN_UNIT_COUNT} units", encode)


def benchmark_training(models: Path) -> None:
    features = describe_models(models)[:SAMPLE_COUNT]
    train = partial(shapedb.Codebook.train, features, units=8000, epochs=6)
    print_comparison(
        f"train 8,000 units on {len(features):,} features",
        measure_median(partial(train, device="gpu")),
        measure_median(train, SLOW_REPETITIONS),
        measure_fastest(partial(torch_baselines.train_autoencoder, features, 8000, 6), SELECTIONS),
    )
    print_gpu_time("Whitening and initialization, with 0 epochs", partial(train, epochs=0))


def sample_regions(database: shapedb.Database, keys: list[str], count: int) -> Iterator[np.ndarray]:
    """Yields the codes of `count` balls that each cover 30% to 100% of a model's features."""
    random = np.random.default_rng(0)
    for key, indices in zip(keys, np.array_split(np.arange(count), len(keys)), strict=True):
        stored = database[key].codes()
        codes = stored.codes[:POD_FEATURE_COUNT]
        coordinates = np.ascontiguousarray(stored.positions[:POD_FEATURE_COUNT].T)
        for _ in indices:
            center = coordinates[:, [random.integers(len(codes))]]
            distances = np.square(coordinates - center).sum(axis=0)
            size = int(random.uniform(0.3, 1) * len(codes))
            yield codes.take(np.argpartition(distances, size)[:size], axis=0)


def count_bits(codes: np.ndarray) -> np.ndarray:
    # The padding value -1 is counted in the bin that is dropped.
    return np.bincount(codes.ravel() + 1, minlength=BIT_COUNT + 1)[1:].astype(np.int16)


@cache
def create_search_inputs(
    models: Path, scratch: Path
) -> tuple[shapedb.Database, np.ndarray, np.ndarray]:
    """Returns a database of regions, their bit counts, and those of regions of other models."""
    archive = shapedb.Archive(scratch / "sources")
    archive.index(models, descriptors=["pod"])
    keys = archive.database.keys()
    row_keys = [key for index, key in enumerate(keys) if index % 9 != 0]
    database = shapedb.Database.create(scratch / "regions", bits=BIT_COUNT)
    row_counts = np.empty((ROW_COUNT, BIT_COUNT), np.int16)
    with database.write() as transaction:
        for index, codes in enumerate(sample_regions(archive.database, row_keys, ROW_COUNT)):
            transaction.put(f"{index:06}", codes)
            row_counts[index] = count_bits(codes)
    query_codes = sample_regions(archive.database, keys[::9], QUERY_COUNT)
    return database, row_counts, np.array([count_bits(codes) for codes in query_codes])


def benchmark_search(models: Path, scratch: Path) -> None:
    database, row_counts, query_counts = create_search_inputs(models, scratch)
    queries = [shapedb.Sum(counts) for counts in query_counts]
    vectors = np.sqrt(query_counts / query_counts.sum(axis=1, keepdims=True)).astype(np.float32)
    search = partial(database.search_many, queries, 10)
    first_seconds = measure.seconds(search, device="gpu")
    expected = search()
    actual = search(device="gpu")
    np.testing.assert_array_equal(actual.keys, expected.keys)
    np.testing.assert_array_equal(actual.scores, expected.scores)
    peer = torch_baselines.DenseIndex(row_counts)
    bin_count = np.count_nonzero(row_counts) // ROW_COUNT
    print_comparison(
        f"top 10 of {ROW_COUNT:,} for {QUERY_COUNT:,} queries; {bin_count} bins a row",
        measure_median(partial(search, device="gpu")),
        measure_median(search, SLOW_REPETITIONS),
        measure_fastest(partial(peer.search, vectors, 10), list_settings([250, 1000])),
    )
    peer_hits = peer.search(vectors, 10, Settings(1000, "topk", "pageable"))
    exact_fraction = (peer_hits == expected.keys.astype(int)).all(axis=1).mean()
    print(f"First GPU batch, with the upload: {measure.duration(first_seconds)}")
    print(f"PyTorch has the exact ranking for {exact_fraction:.0%} of the queries.")


def benchmark_indexing(models: Path, classes: Path, scratch: Path) -> None:
    measure.header("Work", "Device", "Time", "MAP")
    run = partial(measure.command, threads=THREAD_COUNT)
    for device in ("cpu", "gpu"):
        trained = scratch / f"trained-{device}"
        copied = scratch / "copied"
        index = partial(run, "index", "--device", device)
        first_times = []
        later_times = []
        for _ in range(SLOW_REPETITIONS):
            shutil.rmtree(trained, ignore_errors=True)
            shutil.rmtree(copied, ignore_errors=True)
            first_times.append(index(trained, models, "--encoder=ssb").seconds)
            later_times.append(index(copied, models, "--codebook", trained).seconds)
        report = json.loads(run("eval", trained, "--classes", classes, "--json").output)
        accuracy = f"{100 * report['overall']['map']:.2f}"
        measure.row("index, with training", device, measure.spread(first_times), accuracy)
        measure.row("index, given a codebook", device, measure.spread(later_times), "")
        unchanged_times = [index(copied, models).seconds for _ in range(SLOW_REPETITIONS)]
        measure.row("index, with no changed file", device, measure.spread(unchanged_times), "")


def main() -> int:
    """Runs each requested section, even after another has failed. Returns the exit status."""
    models, classes, scratch = map(Path, sys.argv[1:4])
    sections = {
        "encode": partial(benchmark_encoding, models),
        "train": partial(benchmark_training, models),
        "search": partial(benchmark_search, models, scratch),
        "index": partial(benchmark_indexing, models, classes, scratch),
    }
    print(f"{torch.cuda.get_device_name()}, {THREAD_COUNT} threads, PyTorch {torch.__version__}")
    exit_status = 0
    for run_section in [sections[name] for name in sys.argv[4:] or sections]:
        try:
            run_section()
        except (Exception, SystemExit):  # noqa: BLE001
            traceback.print_exc()
            exit_status = 1
    return exit_status


if __name__ == "__main__":
    sys.exit(main())
