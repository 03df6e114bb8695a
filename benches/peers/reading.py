"""Times `shapedb inspect` against trimesh on large STL, OBJ and PLY files.

    python benches/peers/reading.py target/release/shapedb

Requires NumPy and trimesh, and about 1 GB of temporary disk. Each reader runs in a new process and
computes the area and extents. shapedb's time is that of the whole process; trimesh's excludes
Python's startup and the import. Both weld the equal vertices of an STL file. For the other formats
shapedb does not weld, so trimesh's welding is disabled.
"""

import argparse
import json
import math
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

TRIMESH_SCRIPT = """
import json, sys, time, trimesh
start = time.perf_counter()
mesh = trimesh.load_mesh(sys.argv[1], process=sys.argv[1].endswith(".stl"))
load_seconds = time.perf_counter() - start
report = {"area": mesh.area, "extents": mesh.extents.tolist(), "triangles": len(mesh.faces)}
print(json.dumps(report | {"seconds": time.perf_counter() - start, "load_seconds": load_seconds}))
"""
FILE_NAMES = ("binary.stl", "text.obj", "binary.ply", "text.ply")


@dataclass
class Run:
    seconds: float
    load_seconds: float
    peak_megabytes: float
    area: float
    triangles: int


def write_files(directory: Path, triangle_count: int) -> None:
    """Writes a bumpy torus of at least `triangle_count` triangles in each format."""
    import numpy as np
    import trimesh

    side = math.ceil(math.sqrt(triangle_count / 2))
    row, column = np.divmod(np.arange(side * side), side)
    u = row * math.tau / side
    v = column * math.tau / side
    tube_radius = 10 + np.sin(17 * u) * np.cos(11 * v)
    ring_radius = 40 + tube_radius * np.cos(v)
    points = np.column_stack(
        [ring_radius * np.cos(u), ring_radius * np.sin(u), tube_radius * np.sin(v)]
    )
    steps = ((0, 0), (1, 0), (1, 1), (0, 1))
    a, b, c, d = ((row + i) % side * side + (column + j) % side for i, j in steps)
    faces = np.column_stack([a, b, c, a, c, d]).reshape(-1, 3)
    mesh = trimesh.Trimesh(points, faces, process=False)
    for name in FILE_NAMES:
        mesh.export(directory / name, **({"encoding": "ascii"} if name == "text.ply" else {}))


def measure_run(command: list[str]) -> Run:
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
        assert child.stdout is not None
        report = json.loads(child.stdout.read())
        _, _, usage = os.wait4(child.pid, 0)
    seconds = report.get("seconds", time.perf_counter() - start)
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    return Run(
        seconds, report.get("load_seconds", seconds), megabytes, report["area"], report["triangles"]
    )


def measure_fastest_run(command: list[str], repeats: int) -> Run:
    return min((measure_run(command) for _ in range(repeats)), key=lambda run: run.seconds)


def compare_readers(executable: str, path: Path, repeats: int) -> None:
    shapedb_run = measure_fastest_run([executable, "inspect", str(path), "--json"], repeats)
    trimesh_run = measure_fastest_run([sys.executable, "-c", TRIMESH_SCRIPT, str(path)], repeats)
    if shapedb_run.triangles != trimesh_run.triangles or not math.isclose(
        shapedb_run.area, trimesh_run.area, rel_tol=1e-4
    ):
        sys.exit(f"{path.name}: the readers disagree: {shapedb_run} and {trimesh_run}")
    print(
        f"| {path.name} | {shapedb_run.seconds:.2f} s, {shapedb_run.peak_megabytes:.0f} MB"
        f" | {trimesh_run.seconds:.2f} s, {trimesh_run.peak_megabytes:.0f} MB"
        f" | {trimesh_run.load_seconds:.2f} s"
        f" | {trimesh_run.seconds / shapedb_run.seconds:.1f}x |",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("shapedb", help="the path of the shapedb command")
    parser.add_argument("--triangles", type=int, default=5_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory_name:
        # A child's peak memory starts from its parent's, so this process stays small.
        writer = multiprocessing.Process(
            target=write_files, args=(Path(directory_name), options.triangles)
        )
        writer.start()
        writer.join()
        if writer.exitcode:
            sys.exit(f"writing the input files failed with exit status {writer.exitcode}")
        print("| File | shapedb | trimesh | of which loading | Speed-up |\n|---|---|---|---|---|")
        for file_name in FILE_NAMES:
            compare_readers(options.shapedb, Path(directory_name) / file_name, options.repeats)


if __name__ == "__main__":
    main()
