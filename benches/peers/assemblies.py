"""The time of a where-used query, among 100 and among 1,000 generated assemblies of 100 parts each.

Each assembly is a glTF file whose parts are drawn from the closed meshes of PARTS. The queries are
those meshes, and the time is that of the whole command.
"""

import measure  # isort: skip

import argparse
import json
from pathlib import Path

import numpy as np
import trimesh

ASSEMBLY_COUNTS = (100, 1000)
INSTANCE_COUNT = 100
DISTINCT_PARTS_PER_ASSEMBLY = 20
MAX_PART_COUNT = 400
MAX_FILE_BYTES = 100_000
QUERY_COUNT = 20


def load_parts(directory: Path, random: np.random.Generator) -> dict[Path, trimesh.Trimesh]:
    paths = sorted(directory.rglob("*.stl"))
    paths = [path for path in paths if 0 < path.stat().st_size < MAX_FILE_BYTES]
    parts = {}
    for index in random.permutation(len(paths)):
        mesh = trimesh.load_mesh(paths[index])
        if len(mesh.faces) and mesh.is_watertight and mesh.body_count == 1:
            parts[paths[index]] = mesh
        if len(parts) == MAX_PART_COUNT:
            break
    return parts


def write_assembly(path: Path, meshes: list[trimesh.Trimesh], random: np.random.Generator) -> None:
    indices = random.choice(len(meshes), DISTINCT_PARTS_PER_ASSEMBLY, replace=False)
    scene = trimesh.Scene()
    scene.geometry.update({f"part {index}": meshes[index] for index in indices})
    spacing = max(meshes[index].scale for index in indices)
    for number, index in enumerate(np.resize(indices, INSTANCE_COUNT)):
        pose = trimesh.transformations.random_rotation_matrix(random.random(3))
        pose[:2, 3] = spacing * np.array(divmod(number, 10)) - (
            pose[:2, :3] @ meshes[index].centroid
        )
        scene.graph.update(f"instance {number}", matrix=pose, geometry=f"part {index}")
    scene.export(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", type=Path, metavar="PARTS")
    parser.add_argument("scratch", type=Path, metavar="SCRATCH")
    arguments = parser.parse_args()
    random = np.random.default_rng(0)
    parts = load_parts(arguments.parts, random)
    models = arguments.scratch / "assemblies"
    models.mkdir(parents=True)
    archive = arguments.scratch / "assemblies.db"
    measure.header("Assemblies", "Queries with a placed hit", "Median time")
    for start, count in zip((0, *ASSEMBLY_COUNTS), ASSEMBLY_COUNTS, strict=False):
        for number in range(start, count):
            write_assembly(models / f"{number}.glb", list(parts.values()), random)
        measure.command("index", archive, models, "--preset", "general")
        queries = list(parts)[:QUERY_COUNT]
        runs = [measure.command("search", archive, path, "--part", "--json") for path in queries]
        placed_count = sum(json.loads(run.output)["hits"][0]["placed"] for run in runs)
        measure.row(count, placed_count, measure.spread([run.seconds for run in runs]))


if __name__ == "__main__":
    main()
