import os
import pickle
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
from distributed import Client, LocalCluster

import shapedb
import shapedb.dask


@pytest.fixture(scope="module")
def client():
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, Client(cluster) as client:
        yield client


def test_shards_survive_a_killed_worker_and_equal_one_archive(client, models, tmp_path):
    output_directory = tmp_path / "shards"
    marker = tmp_path / "killed"

    def describe_or_kill_worker(mesh):
        if len(list(output_directory.glob("shard-*"))) > 2 and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return mesh.render(12, 4).reshape(12, -1)

    custom_descriptor = shapedb.Descriptor("tiny", describe_or_kill_worker, units=20, dimensions=4)
    descriptors = [shapedb.Descriptor("pod", units=1000, samples=5000), custom_descriptor]
    options = {"descriptors": descriptors, "merge_into": tmp_path / "merged", "shards": 5}
    shards = shapedb.dask.index(client, output_directory, models, **options)
    assert marker.exists() and not shards.failed
    assert shapedb.dask.index(client, output_directory, models, **options | {"shards": 3}) == shards

    single = shapedb.Archive(tmp_path / "single", descriptors=[custom_descriptor])
    merged = shapedb.Archive(tmp_path / "merged", descriptors=[custom_descriptor])
    single.index(models, codebook=output_directory / "codebook")
    assert list(merged) == list(single) and len(single) == 24
    for key in list(single)[::6]:
        expected = single.search(Path(key), 7)
        assert merged.search(Path(key), 7) == expected
        assert (
            shapedb.dask.search(client, shards.paths, key=key, k=7, descriptors=[custom_descriptor])
            == expected
        )


def test_a_scene_search_has_a_reason_only_if_no_shard_places_it(client, archive, models, tmp_path):
    shards = [tmp_path / name for name in ("crank-3", "gear-1")]
    for shard in shards:
        shapedb.Archive(shard).index(models / f"{shard.name}.ply", codebook=archive.path)
    scan = models / "crank-3.ply"
    hits = shapedb.dask.search(client, shards, scan, scene=True)
    assert hits[0].key == str(scan) and hits[0].instances and hits.unplaced_reason is None
    assert shapedb.dask.search(client, shards[1:], scan, scene=True).unplaced_reason == "absent"
    plane = np.random.default_rng(0).random((3000, 3)) * [1, 1, 0]
    assert shapedb.dask.search(client, shards, plane, part=True).unplaced_reason == "too-plain"


def test_shards_with_different_codebooks_are_refused(client, archive, models, tmp_path):
    other = shapedb.Archive(tmp_path / "other")
    other.index(models / "bolt-1.ply", preset="general")
    with pytest.raises(shapedb.CodebookMismatchError):
        shapedb.dask.search(client, [archive.path, other.path], models / "bolt-1.ply")
    with pytest.raises(shapedb.CodebookMismatchError):
        shapedb.Archive(tmp_path / "merged").merge([archive.path, other.path])
    assert len(shapedb.Archive(tmp_path / "merged")) == 0


def test_a_descriptor_keeps_its_settings_when_pickled(models):
    small = shapedb.Descriptor("pod", parameters={"balls.features": 7})
    assert len(pickle.loads(pickle.dumps(small)).describe(models / "bolt-1.ply")[0]) == 7


def test_a_second_merge_keeps_user_data_and_removals(client, archive, models, tmp_path):
    library = tmp_path / "library"
    library.mkdir()
    for name in ("bolt-1", "gear-1", "mug-1", "crank-1"):
        shutil.copy(models / f"{name}.ply", library)
    merged = shapedb.Archive(tmp_path / "merged")
    options = {"codebook": archive.path, "shards": 2, "exclude": "crank-*"}
    shapedb.dask.index(client, tmp_path / "shards", library, merge_into=merged.path, **options)
    table = tmp_path / "table.csv"
    table.write_text("file,material\nbolt-1,brass\ngear-1,nylon\n")
    merged.import_attributes(table)
    merged.put_region(library / "bolt-1.ply", "head", shapedb.Ball([0, 0, 0], 20))
    merged.remove(library / "mug-1.ply")
    shutil.copyfile(models / "bolt-2.ply", library / "bolt-1.ply")
    shutil.copy(models / "gear-2.ply", library)

    for old_name, new_name in (("gear-1.ply", "spur.ply"), ("spur.ply", "gear-1.ply")):
        (library / old_name).rename(library / new_name)
        shapedb.dask.index(client, tmp_path / "shards", library, merge_into=merged.path, **options)
        materials = {Path(key).name: merged[key].attributes.get("material") for key in merged}
        assert materials == {"bolt-1.ply": "brass", new_name: "nylon", "gear-2.ply": None}
    bolt = merged[library / "bolt-1.ply"]
    assert [region.name for region in bolt.regions()] == ["head"]
    assert bolt.sums() == archive[models / "bolt-2.ply"].sums()


def test_a_condition_must_name_an_attribute_of_some_shard(client, archive, models, tmp_path):
    shards = [shapedb.Archive(tmp_path / name) for name in ("bolt-1", "gear-1")]
    for shard in shards:
        shard.index(models / f"{shard.path.name}.ply", codebook=archive.path)
    (tmp_path / "table.csv").write_text("file,material\ngear-1,nylon\n")
    shards[1].import_attributes(tmp_path / "table.csv")
    paths = [shard.path for shard in shards]
    query = models / "bolt-1.ply"
    hits = shapedb.dask.search(client, paths, query, where="material = nylon")
    assert [Path(hit.key).name for hit in hits] == ["gear-1.ply"]
    with pytest.raises(shapedb.InvalidError, match="materail"):
        shapedb.dask.search(client, paths, query, where="materail = nylon")


def test_a_second_merge_follows_files_instead_of_paths(client, archive, models, tmp_path):
    library = tmp_path / "library"
    library.mkdir()
    for name, source in {"a": "bolt-1", "b": "gear-1", "c": "mug-1"}.items():
        shutil.copy(models / f"{source}.ply", library / f"{name}.ply")
    merged = shapedb.Archive(tmp_path / "merged")

    def merge_materials():
        options = {"codebook": archive.path, "shards": 2, "merge_into": merged.path}
        shapedb.dask.index(client, tmp_path / "shards", library, **options)
        return {Path(key).stem: merged[key].attributes.get("material") for key in merged}

    def rename_file(old_name, new_name):
        (library / f"{old_name}.ply").rename(library / f"{new_name}.ply")

    merge_materials()
    (tmp_path / "table.csv").write_text("file,material\na,brass\nb,nylon\n")
    merged.import_attributes(tmp_path / "table.csv")
    for old_name, new_name in ("at", "ba", "tb"):
        rename_file(old_name, new_name)
    assert merge_materials() == {"a": "nylon", "b": "brass", "c": None}

    rename_file("a", "d")
    shutil.copy(models / "crank-1.ply", library / "a.ply")
    assert merge_materials() == {"a": None, "b": "brass", "c": None, "d": "nylon"}

    for name in "ab":
        rename_file(name, f"../{name}")
    assert merged.index(library, prune=True).removed == 2
    for name in "ab":
        rename_file(f"../{name}", name)
    merged.remove(library / "c.ply")
    rename_file("c", "e")
    for _ in range(2):
        assert merge_materials() == {"a": None, "b": "brass", "d": "nylon"}
