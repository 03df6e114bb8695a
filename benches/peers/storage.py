"""Times region histograms against NumPy, commits against SQLite, and search after many commits.

Usage: storage.py SCRATCH
"""

import measure  # isort: skip

import sqlite3
import sys
from functools import partial
from pathlib import Path
from typing import NamedTuple

import histograms
import numpy as np
from numpy.typing import NDArray
from scipy.spatial import cKDTree

import shapedb

BIT_COUNT = histograms.BIT_COUNT
random = np.random.default_rng(0)


class Model(NamedTuple):
    codes: NDArray[np.int64]
    positions: NDArray[np.float64]


def generate_model() -> Model:
    """Returns 3,000 features on the unit sphere, with skewed bit frequencies."""
    codes = (random.random((3000, 3)) ** 3 * (BIT_COUNT // 3)).astype(np.int64) * 3 + [0, 1, 2]
    directions = random.normal(size=(3000, 3))
    return Model(codes, directions / np.linalg.norm(directions, axis=1, keepdims=True))


def sum_balls_with_numpy(
    model: Model, centers: NDArray[np.float64], radii: NDArray[np.float64]
) -> list[NDArray[np.int64]]:
    rows_by_ball = cKDTree(model.positions).query_ball_point(centers, radii, return_sorted=False)
    return [np.bincount(model.codes[rows].ravel(), minlength=BIT_COUNT) for rows in rows_by_ball]


def compare_region_histograms(scratch_directory: Path) -> None:
    model = generate_model()
    database = shapedb.Database.create(scratch_directory / "sums", BIT_COUNT)
    commit_to_shapedb(database, "model", model)
    centers = model.positions[random.integers(3000, size=10_000)]
    radii = random.uniform(0.1, 1, 10_000)
    run_shapedb = partial(database.sum_balls, "model", centers, radii)
    run_baseline = partial(sum_balls_with_numpy, model, centers, radii)
    assert np.array_equal(run_shapedb().to_dense(), run_baseline())
    measure.print_comparison(
        "Sum 10,000 overlapping balls",
        measure.time_repeatedly(run_shapedb, 5),
        "NumPy + cKDTree",
        measure.time_repeatedly(run_baseline, 5),
    )


def commit_to_shapedb(database: shapedb.Database, key: str, model: Model) -> None:
    with database.write() as transaction:
        transaction.put(key, model.codes, model.positions)


def commit_to_sqlite(connection: sqlite3.Connection, key: str, model: Model) -> None:
    with connection:
        values = (key, model.codes.astype("u2").tobytes(), model.positions.tobytes())
        connection.execute("INSERT INTO models VALUES (?, ?, ?)", values)


def compare_commits(scratch_directory: Path) -> None:
    entries = [(str(index), generate_model()) for index in range(300)]
    database = shapedb.Database.create(scratch_directory / "commits", BIT_COUNT)
    shapedb_times = [measure.seconds(commit_to_shapedb, database, *entry) for entry in entries]
    for journal_mode in ("DELETE", "WAL"):
        connection = sqlite3.connect(scratch_directory / f"{journal_mode}.sqlite")
        connection.executescript(
            f"PRAGMA journal_mode={journal_mode}; PRAGMA synchronous=FULL;"
            "CREATE TABLE models (key TEXT PRIMARY KEY, codes BLOB, positions BLOB)"
        )
        sqlite_times = [measure.seconds(commit_to_sqlite, connection, *entry) for entry in entries]
        baseline_name = f"SQLite, {journal_mode} journal, `synchronous=FULL`"
        measure.print_comparison("Commit one model", shapedb_times, baseline_name, sqlite_times)


def compare_search_after_churn(scratch_directory: Path) -> None:
    """Builds the same 4,000 models by inserts, replacements and removals, and by one bulk load."""
    models = list(histograms.generate_zipf_models(15_000, seed=1))
    queries = list(histograms.generate_zipf_models(100, seed=2))
    incremental = shapedb.Database.create(scratch_directory / "incremental", BIT_COUNT)
    bulk = shapedb.Database.create(scratch_directory / "bulk", BIT_COUNT)
    for index, codes in enumerate(models):
        with incremental.write() as transaction:
            transaction.put(str(index % 10_000), codes)
    for index in range(4000, 10_000):
        with incremental.write() as transaction:
            transaction.remove(str(index))
    with bulk.write() as transaction:
        transaction.put_many(list(map(str, range(4000))), models[10_000:14_000])
    assert all(incremental.search(query) == bulk.search(query) for query in queries)
    measure.print_comparison(
        "Search after 21,000 one-model commits",
        measure.time_each(incremental.search, queries),
        "one bulk load",
        measure.time_each(bulk.search, queries),
    )


def main() -> None:
    scratch_directory = Path(sys.argv[1])
    measure.print_comparison_header()
    compare_region_histograms(scratch_directory)
    compare_commits(scratch_directory)
    compare_search_after_churn(scratch_directory)


if __name__ == "__main__":
    main()
