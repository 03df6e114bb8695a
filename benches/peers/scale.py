"""Measures load and search time as the database grows, and plots the search time.

    scale.py ARCHIVE SCRATCH PLOT.png [SIZE...]

The models imitate ARCHIVE's POD histograms, with 3,000 features each. Generating them is not timed,
and takes far longer than loading them.
"""

import measure  # isort: skip

import shutil
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import histograms
import numpy as np
from matplotlib import pyplot

import shapedb

MODELS_PER_COMMIT = 50_000
DEFAULT_SIZES = [1000, 10_000, 100_000, 1_000_000]
HEAP_POLL_SECONDS = 0.05


class HeapMonitor(threading.Thread):
    """Records the peak growth of the heap since the monitor was created."""

    def __init__(self) -> None:
        super().__init__(daemon=True)
        self.initial_megabytes = measure.get_memory_megabytes("RssAnon")
        self.peak_growth_megabytes = 0.0

    def run(self) -> None:
        while True:
            growth = measure.get_memory_megabytes("RssAnon") - self.initial_megabytes
            self.peak_growth_megabytes = max(self.peak_growth_megabytes, growth)
            time.sleep(HEAP_POLL_SECONDS)


def load_models(database: shapedb.Database, models: Iterator[histograms.Codes], size: int) -> float:
    """Inserts models until `database` has `size` of them, and returns the seconds spent in it."""
    load_time = 0.0
    while (start := len(database)) < size:
        transaction = database.write()
        for index in range(start, min(size, start + MODELS_PER_COMMIT)):
            load_time += measure.seconds(transaction.put, f"{index:07}", next(models))
        load_time += measure.seconds(transaction.commit)
    return load_time


def save_plot(path: Path, sizes: list[int], search_milliseconds: list[float]) -> None:
    _, axes = pyplot.subplots(figsize=(5.5, 3.2), layout="constrained")
    axes.loglog(sizes, search_milliseconds, "o-")
    axes.set(xlabel="models", ylabel="exact top 10, one thread (ms)")
    axes.yaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.grid(alpha=0.3)
    pyplot.savefig(path, dpi=110)


def main() -> None:
    archive_directory, scratch_directory, plot_path = map(Path, sys.argv[1:4])
    sizes = [int(size) for size in sys.argv[4:]] or DEFAULT_SIZES
    distributions = histograms.read_bit_distributions(archive_directory)
    database_directory = scratch_directory / "scale"
    database = shapedb.Database.create(database_directory, histograms.BIT_COUNT)
    queries = list(histograms.generate_pod_models(distributions, 100, seed=0))
    models = histograms.generate_pod_models(distributions, sizes[-1], seed=1)
    heap_monitor = HeapMonitor()
    heap_monitor.start()
    load_time = 0.0
    search_milliseconds = []
    measure.header("Models", "Load", "Top 10", "Peak heap, MB", "Postings, MB", "Disk, MB")
    for size in sizes:
        load_time += load_models(database, models, size)
        measure.time_each(database.search, queries)  # Warm-up.
        query_times = measure.time_each(database.search, queries)
        search_milliseconds.append(1e3 * np.median(query_times))
        disk_usage = database.info().bytes
        measure.row(
            f"{size:,}",
            measure.duration(load_time),
            measure.spread(query_times),
            f"{heap_monitor.peak_growth_megabytes:.0f}",
            f"{disk_usage['postings'] / 1e6:.0f}",
            f"{disk_usage['total'] / 1e6:.0f}",
        )
    shutil.rmtree(database_directory)
    save_plot(plot_path, sizes, search_milliseconds)


if __name__ == "__main__":
    main()
