"""Timing, memory measurement and Markdown tables for the comparisons.

Import this module first: it limits every library to BENCH_THREADS threads, 1 by default.
"""

import os

for _variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"):
    os.environ[_variable] = os.environ.get("BENCH_THREADS", "1")

import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

SHAPEDB_EXECUTABLE = os.environ.get("SHAPEDB", "shapedb")
# With fewer runs, the 99th percentile is not reported.
MIN_RUNS_FOR_PERCENTILE = 50


class CommandResult(NamedTuple):
    seconds: float
    peak_megabytes: float
    output: str


def seconds(function: Callable[..., Any], *arguments: Any, **options: Any) -> float:
    """Returns the duration of one call."""
    start = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - start


def cpu_seconds(function: Callable[..., Any], *arguments: Any) -> float:
    """Returns the CPU time of one call, which other processes affect less than its duration."""
    start = time.process_time()
    function(*arguments)
    return time.process_time() - start


def time_each(function: Callable[[Any], Any], arguments: Iterable[Any]) -> list[float]:
    """Returns the duration in seconds of a call with each argument."""
    return [seconds(function, argument) for argument in arguments]


def time_repeatedly(function: Callable[[], Any], run_count: int) -> list[float]:
    return [seconds(function) for _ in range(run_count)]


def duration(value: float) -> str:
    """Formats `value` seconds with three significant digits."""
    unit, scale = ("s", 1) if value >= 1 else ("ms", 1e3) if value >= 1e-3 else ("µs", 1e6)
    return f"{float(f'{value * scale:.3g}'):g} {unit}"


def spread(durations: list[float]) -> str:
    """Formats the median and, if there are enough runs, the 99th percentile."""
    median, percentile_99 = np.percentile(durations, [50, 99])
    if len(durations) < MIN_RUNS_FOR_PERCENTILE:
        return duration(median)
    return f"{duration(median)} ({duration(percentile_99)})"


def row(*cells: object) -> None:
    """Prints a row of a Markdown table."""
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*cells: str) -> None:
    """Starts a Markdown table."""
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def print_comparison_header() -> None:
    header("Task", "shapedb", "Baseline", "Baseline time", "Ratio")


def print_comparison(
    task: str, shapedb_times: list[float], baseline_name: str, baseline_times: list[float]
) -> None:
    ratio = np.median(baseline_times) / np.median(shapedb_times)
    row(task, spread(shapedb_times), baseline_name, spread(baseline_times), f"{ratio:.1f}x")


def get_disk_megabytes(directory: Path) -> float:
    return sum(path.stat().st_blocks for path in directory.rglob("*")) * 512 / 1e6


def get_memory_megabytes(field: str) -> float:
    """Reads this process's VmHWM (peak, including mapped files) or RssAnon (heap)."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) * 1024 / 1e6


def run_in_subprocess(*arguments: object, threads: int = 1) -> Any:
    """Runs the current script with `arguments`, and returns the JSON on its last output line."""
    command_line = [sys.executable, sys.argv[0], *map(str, arguments)]
    environment = os.environ | {"BENCH_THREADS": str(threads)}
    return json.loads(subprocess.check_output(command_line, env=environment).splitlines()[-1])


def command(*arguments: object, threads: int = 1) -> CommandResult:
    """Runs the shapedb command. Exit status 1, a partial failure, is accepted."""
    command_line = [SHAPEDB_EXECUTABLE, *map(str, arguments), "--threads", str(threads)]
    start = time.perf_counter()
    with subprocess.Popen(command_line, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
        assert child.stdout is not None
        output = child.stdout.read().decode()
        _, status, usage = os.wait4(child.pid, 0)
    exit_code = os.waitstatus_to_exitcode(status)
    if exit_code not in (0, 1):
        raise SystemExit(f"{command_line} exited with status {exit_code}")
    return CommandResult(time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6, output)
