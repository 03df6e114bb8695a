"""Top-10 search of generated models: shapedb against SciPy, FAISS, Qdrant Edge and Seismic.

    search.py real MODELS SCRATCH [--models N] [--engines shapedb scipy]
    search.py blended|zipf ARCHIVE SCRATCH ...

`real` rows are regions of the stretched meshes of MODELS, `blended` rows mix the histograms of
ARCHIVE, and `zipf` rows are unlike POD's. Each engine builds its index in one process and searches
in another. Searches are timed in CPU time, and recall is measured against SciPy's exact results.
"""

import measure  # isort: skip

import argparse
import json
import sys
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import histograms
import numpy as np
from engines import ENGINES, iterate_rows
from scipy import sparse

import shapedb

QUERY_COUNT = 100
# A batch has each query this many times.
BATCH_REPEAT_COUNT = 10
# An exact engine can miss full recall only through ties and rounding.
MIN_EXACT_RECALL = 0.999
RECALL_TARGETS = (1.0, 0.99)

# The model indices that each query returned.
Hits = list[list[int]]


@dataclass
class SearchResult:
    """The measurements of one engine with one setting."""

    setting: list[float | str]
    hits: Hits
    query_times: list[float]
    first_query_time: float
    peak_megabytes: float
    heap_megabytes: float

    def compute_recall(self, expected_hits: Hits) -> float:
        pairs = zip(self.hits, expected_hits, strict=True)
        return float(np.mean([len(set(actual) & set(expected)) / 10 for actual, expected in pairs]))


def generate_datasets(options: argparse.Namespace) -> list[Iterator[histograms.Codes]]:
    """Returns the rows and the queries."""
    if options.kind == "real":
        real = histograms.RealModels(options.source)
        return [real.generate_rows(options.models, seed=1), real.generate_queries(QUERY_COUNT)]
    generate = histograms.generate_zipf_models
    if options.kind == "blended":
        distributions = histograms.read_bit_distributions(options.source)
        generate = partial(histograms.generate_pod_models, distributions)
    return [generate(options.models, seed=1), generate(QUERY_COUNT, seed=2)]


def write_datasets(options: argparse.Namespace) -> None:
    """Writes the models and the queries, each as codes and as a sparse matrix."""
    for dataset, generated in zip(("models", "queries"), generate_datasets(options), strict=True):
        models = list(generated)
        np.save(options.scratch / f"{dataset}-ends", np.cumsum([len(codes) for codes in models]))
        np.save(options.scratch / f"{dataset}-codes", np.concatenate(models))
        bits, values = zip(*map(histograms.compute_unit_vector, models), strict=True)
        row_offsets = np.cumsum([0, *map(len, bits)], dtype=np.int32)
        arrays = (np.concatenate(values), np.concatenate(bits), row_offsets)
        matrix = sparse.csr_array(arrays, (len(models), histograms.BIT_COUNT))
        sparse.save_npz(options.scratch / dataset, matrix, compressed=False)


def load_codes(scratch_directory: Path, dataset: str) -> list[histograms.Codes]:
    end_offsets = np.load(scratch_directory / f"{dataset}-ends.npy")
    return np.split(np.load(scratch_directory / f"{dataset}-codes.npy"), end_offsets[:-1])


def measure_build(engine_name: str, scratch_directory: Path) -> float:
    if engine_name == "shapedb":
        models = load_codes(scratch_directory, "models")
    else:
        models = sparse.load_npz(scratch_directory / "models.npz")
    index_directory = scratch_directory / engine_name
    index_directory.mkdir()
    return measure.seconds(ENGINES[engine_name].build, index_directory, models)


def measure_searches(engine_name: str, scratch_directory: Path) -> list[SearchResult]:
    if engine_name == "shapedb":
        queries = load_codes(scratch_directory, "queries")
    else:
        queries = list(iterate_rows(sparse.load_npz(scratch_directory / "queries.npz")))
    start = time.perf_counter()
    engine = ENGINES[engine_name](scratch_directory / engine_name)
    engine.search(queries[0], *engine.settings[0])
    first_query_time = time.perf_counter() - start
    return [
        SearchResult(
            setting=list(setting),
            hits=[engine.search(query, *setting) for query in queries],
            query_times=[measure.cpu_seconds(engine.search, query, *setting) for query in queries],
            first_query_time=first_query_time,
            peak_megabytes=measure.get_memory_megabytes("VmHWM"),
            heap_megabytes=measure.get_memory_megabytes("RssAnon"),
        )
        for setting in engine.settings
    ]


def select_fastest(
    results: list[SearchResult], expected_hits: Hits, min_recall: float
) -> SearchResult:
    """Returns the fastest result that has `min_recall`, or else the most accurate one."""
    results = sorted(results, key=lambda result: np.median(result.query_times))
    for result in results:
        if result.compute_recall(expected_hits) >= min_recall:
            return result
    return max(results, key=lambda result: result.compute_recall(expected_hits))


def report_engine(
    engine_name: str, scratch_directory: Path, build_time: float, expected_hits: Hits | None
) -> Hits:
    """Prints the engine's rows. Returns `expected_hits`, or the engine's hits if that is None."""
    records = measure.run_in_subprocess("search", engine_name, scratch_directory)
    results = [SearchResult(**record) for record in records]
    expected_hits = expected_hits or results[0].hits
    if len(results) > 1 and engine_name != "shapedb":
        results = [select_fastest(results, expected_hits, target) for target in RECALL_TARGETS]
    elif (recall := results[0].compute_recall(expected_hits)) < MIN_EXACT_RECALL:
        sys.exit(f"{engine_name} is not exact: its recall is {recall}")
    for result in results:
        measure.row(
            " ".join(map(str, [engine_name, *result.setting])),
            measure.spread(result.query_times),
            f"{result.compute_recall(expected_hits):.4f}",
            measure.duration(build_time),
            measure.duration(result.first_query_time),
            f"{result.peak_megabytes:.0f} / {result.heap_megabytes:.0f}",
            f"{measure.get_disk_megabytes(scratch_directory / engine_name):.0f}",
        )
    return expected_hits


def compare_engines() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["real", "blended", "zipf"])
    parser.add_argument("source", type=Path)
    parser.add_argument("scratch", type=Path, help="a directory that does not exist yet")
    parser.add_argument("--models", type=int, default=100_000)
    parser.add_argument("--engines", nargs="+", default=list(ENGINES), choices=ENGINES)
    options = parser.parse_args()
    options.scratch.mkdir(parents=True)
    write_datasets(options)
    columns = ["Top 10", "Recall", "Load", "Open and first query", "Peak / heap, MB", "Disk, MB"]
    measure.header("Engine", *columns)
    expected_hits = None
    # SciPy runs first, to provide the expected hits.
    for engine_name in sorted(options.engines, key=lambda name: name != "scipy"):
        build_time = measure.run_in_subprocess("build", engine_name, options.scratch)
        expected_hits = report_engine(engine_name, options.scratch, build_time, expected_hits)
    report_shapedb_details(options.scratch)


def report_shapedb_details(scratch_directory: Path) -> None:
    database = shapedb.Database.open(scratch_directory / "shapedb")
    queries = load_codes(scratch_directory, "queries") * BATCH_REPEAT_COUNT
    query_time = measure.cpu_seconds(database.search_many, queries) / len(queries)
    print(f"\nshapedb, each of a batch of {len(queries)}:", measure.duration(query_time))
    disk_usage = database.info().bytes
    print("\nshapedb, MB:", {name: round(size / 1e6) for name, size in disk_usage.items()})


def main() -> None:
    match sys.argv[1:]:
        case ["build", engine_name, scratch_directory]:
            print(json.dumps(measure_build(engine_name, Path(scratch_directory))))
        case ["search", engine_name, scratch_directory]:
            results = measure_searches(engine_name, Path(scratch_directory))
            print(json.dumps([asdict(result) for result in results]))
        case _:
            compare_engines()


if __name__ == "__main__":
    main()
