"""Times the same calls from Python and from Rust, and searches from two Python threads.

    interfaces.py SCRATCH RUST_COMMAND...

RUST_COMMAND runs `benches/ffi_overhead.rs`.
"""

import measure  # isort: skip

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import storage
from numpy.typing import NDArray

import shapedb


def compare_calls(directory: Path, model_count: int, feature_count: int, ball_count: int) -> None:
    database = shapedb.Database.create(directory / "db", storage.BIT_COUNT)
    model = storage.generate_model()
    codes = model.codes[:feature_count].astype(np.int32)
    positions = model.positions[:feature_count]
    with database.write() as transaction:
        transaction.put("anchored", codes, positions)
        for index in range(model_count):
            transaction.put(str(index), storage.generate_model().codes[:feature_count])
    centers = np.resize(positions, (ball_count, 3))
    radii = np.full(ball_count, 0.5)

    codes.tofile(directory / "codes")
    np.column_stack([centers, radii]).tofile(directory / "balls")
    environment = os.environ | {"SHAPEDB_BENCH_DIRECTORY": str(directory.absolute())}
    rust_times = map(float, subprocess.check_output(sys.argv[2:], env=environment).split())

    transaction = database.write()
    keys = [f"new{index}" for index in range(100)]
    # The order and the run counts are those of the Rust benchmark.
    calls = [
        (f"Search {model_count:,} models", partial(database.search, codes), 201),
        ("Put 100 models", partial(transaction.put_many, keys, [codes] * 100), 21),
        (f"Sum {ball_count:,} balls", partial(database.sum_balls, "anchored", centers, radii), 21),
    ]
    for (task, call, run_count), rust_time in zip(calls, rust_times, strict=True):
        python_time = np.median(measure.time_repeatedly(call, run_count))
        label = f"{task}, {feature_count:,} features"
        measure.row(label, measure.duration(python_time), measure.duration(rust_time))
    transaction.rollback()
    if model_count > 1000:
        print_thread_speedup(database, codes)


def print_thread_speedup(database: shapedb.Database, codes: NDArray[np.int32]) -> None:
    search_each = partial(measure.time_each, database.search)
    with ThreadPoolExecutor(2) as pool:
        serial_time = measure.seconds(search_each, [codes] * 100)
        parallel_time = measure.seconds(lambda: list(pool.map(search_each, [[codes] * 50] * 2)))
    print(f"\nTwo Python threads search {serial_time / parallel_time:.2f} times as fast as one.")


def main() -> None:
    scratch_directory = Path(sys.argv[1])
    measure.header("Call", "Python", "Rust")
    compare_calls(scratch_directory / "small", model_count=20, feature_count=50, ball_count=10)
    compare_calls(
        scratch_directory / "large", model_count=10_000, feature_count=3000, ball_count=10_000
    )


if __name__ == "__main__":
    main()
