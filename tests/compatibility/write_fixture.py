"""Writes the compatibility fixture of a release, using that release's command.

    python tests/compatibility/write_fixture.py SHAPEDB_BINARY OUTPUT_DIRECTORY

It requires numpy, trimesh and manifold3d, and permission to create /models. Keys are absolute
paths, so the files are indexed there to keep the keys independent of the checkout's location.
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import trimesh

INDEXED_DIRECTORY = Path("/models")
QUERIES = [
    "search archive models/bracket.stl",
    "search archive models/flange.stl --rerank",
    "search archive queries/long-bracket.stl",
    "search archive queries/long-bracket.stl --where supplier=North",
    "search archive queries/knob-points.ply",
    "search archive models/knob.stl --ball 0,0,24,14 --regions",
    "search archive queries/knob-part.stl --part -k 1",
    "duplicates archive",
]


def create_cylinder(radius: float, height: float, center: list[float]) -> trimesh.Trimesh:
    return trimesh.creation.cylinder(radius, height, sections=24).apply_translation(center)


def create_bracket(length: float) -> trimesh.Trimesh:
    base = trimesh.creation.box(bounds=[[0, 0, 0], [length, 30, 4]])
    wall = trimesh.creation.box(bounds=[[0, 0, 0], [4, 30, 25]])
    return base.union(wall).difference(create_cylinder(4, 20, [length - 12, 10, 0]))


def create_flange() -> trimesh.Trimesh:
    body = create_cylinder(30, 5, [0, 0, 0]).union(create_cylinder(14, 16, [0, 0, 8]))
    for center in [[0, 0, 0], [22, 0, 0], [-11, 19, 0], [-11, -19, 0]]:
        body = body.difference(create_cylinder(4, 60, center))
    return body


def create_knob() -> trimesh.Trimesh:
    head = trimesh.creation.icosphere(2, 12).apply_scale([1.3, 0.9, 0.7])
    lever = trimesh.creation.box(bounds=[[5, -2, 20], [27, 3, 25]])
    return create_cylinder(4, 24, [2, 0, 12]).union(head.apply_translation([0, 0, 24])).union(lever)


def write_inputs(output_directory: Path) -> None:
    pose = trimesh.transformations.rotation_matrix(1.0, [1, 2, 3], [40, -10, 5])
    knob = create_knob()
    knob_faces = np.flatnonzero(knob.triangles_center[:, 0] > 2)
    knob_points, _ = trimesh.sample.sample_surface(knob, 2000, seed=0)
    meshes = {
        "models/bracket.stl": create_bracket(50),
        "models/bracket-moved.stl": create_bracket(50).apply_transform(pose),
        "models/flange.stl": create_flange(),
        "models/flange-large.stl": create_flange().apply_scale(2),
        "models/knob.stl": knob,
        "queries/long-bracket.stl": create_bracket(58),
        "queries/knob-part.stl": knob.submesh([knob_faces], append=True).apply_transform(pose),
        "queries/knob-points.ply": trimesh.PointCloud(knob_points),
    }
    for name, mesh in meshes.items():
        (output_directory / name).parent.mkdir(parents=True, exist_ok=True)
        mesh.export(output_directory / name)


def run_command(binary: Path, working_directory: Path, arguments: str) -> list[object]:
    command = [binary, *arguments.split(), "--json"]
    output = subprocess.check_output(command, cwd=working_directory, text=True)
    return [json.loads(line) for line in output.splitlines()]


def main() -> None:
    binary = Path(sys.argv[1]).resolve()
    output_directory = Path(sys.argv[2]).resolve()
    write_inputs(output_directory)
    shutil.copytree(output_directory / "models", INDEXED_DIRECTORY)
    try:
        table = INDEXED_DIRECTORY / "suppliers.csv"
        table.write_text("file,supplier,mass\nbracket.stl,North,65.5\nknob.stl,North,41\n")
        for arguments in [
            f"index archive {INDEXED_DIRECTORY} --descriptors pod,mo1sift,hks",
            f"attributes archive {table}",
            f"region archive add {INDEXED_DIRECTORY}/knob.stl head --ball 0,0,24,14",
            f"region archive add {INDEXED_DIRECTORY}/flange.stl hub --ball 0,0,14,18",
        ]:
            run_command(binary, output_directory, arguments)
        results = {query: run_command(binary, output_directory, query) for query in QUERIES}
    finally:
        shutil.rmtree(INDEXED_DIRECTORY)
    (output_directory / "expected.json").write_text(json.dumps(results, indent=1) + "\n")


if __name__ == "__main__":
    main()
