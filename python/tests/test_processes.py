"""Forked and spawned workers, and the pickling that they need."""

import multiprocessing
import operator
import os
import pickle
import subprocess
import sys
import threading
from functools import partial

import numpy as np
import pytest

import shapedb
from shapedb import Ball, Box, Database, FeatureSet, HalfSpace

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
requires_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="the platform has no fork")
TIMEOUT_SECONDS = 60


def round_trip(value):
    return pickle.loads(pickle.dumps(value))


def run_forked(function):
    """Returns the exit code of a forked child that calls `function`, or None if it deadlocks."""
    child = multiprocessing.get_context("fork").Process(target=function, daemon=True)
    child.start()
    child.join(TIMEOUT_SECONDS)
    return child.exitcode


@pytest.mark.parametrize(
    "method", sorted({"fork", "spawn"} & {*multiprocessing.get_all_start_methods()})
)
def test_pool_workers_receive_handles_and_return_values_and_errors(db, stored, method):
    query = db.sum("m03")
    with multiprocessing.get_context(method).Pool(1) as pool:

        def call_in_worker(function, *arguments):
            return pool.apply_async(function, arguments).get(TIMEOUT_SECONDS)

        for handle in (db, db.snapshot()):
            assert call_in_worker(handle.search, query) == db.search(query)
            assert call_in_worker(handle.search_balls, query) == db.search_balls(query)
        assert call_in_worker(operator.getitem, db, "m03").sums() == [query]
        table = call_in_worker(partial(db.search_many, k=1), stored[0])
        assert list(table.keys[:, 0]) == db.keys()
        with pytest.raises(shapedb.NotFoundError, match="absent"):
            call_in_worker(db.sum, "absent")
        generation = db.generation
        call_in_worker(db.compact)
        assert db.generation == generation + 1


@requires_fork
def test_child_exit_does_not_affect_the_parents_transaction(tmp_path):
    script = """
import os, sys, shapedb
db = shapedb.Database.create(sys.argv[1], bits=9)
with db.write() as tx:
    tx.put("model", [[1]], blobs={"spilled": bytes(3 << 20)})
    if os.fork() == 0:
        sys.exit(0)
    assert os.wait()[1] == 0
    try:
        shapedb.Database.open(sys.argv[1], lock_timeout=0).write()
        sys.exit("the writer lock was released")
    except shapedb.BusyError:
        pass
"""
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True, timeout=TIMEOUT_SECONDS)
    assert Database.verify(tmp_path).sound
    assert len(Database.open(tmp_path)["model"].blob("spilled")) == 3 << 20


@requires_fork
def test_writing_through_inherited_objects_raises(db):
    def write_in_child():
        for write in (lambda: tx.put("child", [[1]]), tx.commit, db.write, db.compact):
            with pytest.raises(shapedb.ForkedError, match="open the database again"):
                write()
        tx.rollback()

    with db.write() as tx:
        tx.put("parent", [[2]])
        assert run_forked(write_in_child) == 0
    assert "parent" in db and "child" not in db and Database.verify(db.path).sound


@requires_fork
def test_forked_children_search_while_other_threads_commit_and_reload(db, stored):
    stop = threading.Event()

    def commit_and_reload():
        writer = Database.open(db.path)
        while not stop.is_set():
            with writer.write() as tx:
                tx.set_properties({"generation": writer.generation})
            db.search(stored[0][0])

    def search_in_child():
        assert db.search_many(stored[0][:4], k=1).keys[3, 0] == "m03"

    threads = [threading.Thread(target=commit_and_reload) for _ in range(2)]
    for thread in threads:
        thread.start()
    try:
        assert all(run_forked(search_in_child) == 0 for _ in range(20))
    finally:
        stop.set()
        for thread in threads:
            thread.join()


def test_handle_is_unaffected_by_chdir_and_reports_a_replaced_directory(db, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    relative = Database.open("db")
    monkeypatch.chdir("/")
    db.backup(tmp_path / "new")
    with pytest.raises(shapedb.ReplacedError), relative.write() as tx:
        tx.remove("m00")
        (tmp_path / "db").rename(tmp_path / "old")
        (tmp_path / "new").rename(tmp_path / "db")
    with round_trip(relative).write() as tx:
        tx.remove("m01")
    assert (len(relative), len(Database.open(tmp_path / "old"))) == (39, 40)


def test_pickled_snapshot_keeps_its_version_or_raises(db):
    pickled = pickle.dumps(db.snapshot())
    with db.write() as tx:
        tx.remove("m00")
    assert len(pickle.loads(pickled)) == 40
    db.compact()
    with pytest.raises(shapedb.InvalidError, match="removed or replaced"):
        pickle.loads(pickled)


def test_pickled_model_does_not_depend_on_its_database(db, stored, tmp_path):
    with db.write() as tx:
        tx.put("k", stored[0][0], stored[1][0], attributes={"mass": 2}, blobs={"raw": b"\0\1"})
        tx.put_region("k", "middle", Ball([0.5] * 3, 0.4))
    pickled = pickle.dumps(db["k"])
    expected_sum = db.sum("k", "middle")
    with db.write() as tx:
        tx.remove("k")
    db.compact()
    model = round_trip(pickle.loads(pickled))
    assert (model.key, model.attributes, model.blob("raw")) == ("k", {"mass": 2}, b"\0\1")
    np.testing.assert_array_equal(model.codes().positions, stored[1][0])
    with db.write() as tx:
        tx.copy(model)
    assert db.sum("k", "middle") == expected_sum and Database.verify(db.path).sound


def test_values_survive_pickling(db):
    tilted = Box([0, 0, 0], [1, 2, 3], axes=[[0, 1, 0], [1, 0, 0], [0, 0, 1]], origin=[0.1, 0, 0])
    regions = [Ball([0.1, 0, 0], 1), tilted, HalfSpace([0, 1, 0], 0.3), FeatureSet([1, 5])]
    regions += [FeatureSet([]), (regions[0] | tilted).whole_support()]
    channel = shapedb.Channel(
        "c", 3, weight=0.1, bit_weights=[1, 0, 2], min_radius=0.3, recipe="r", codebook=b"\0"
    )
    for value in [*regions, channel, *db.channels, db.sum("m00"), db.info()]:
        assert round_trip(value) == value and type(round_trip(value)) is type(value)
    sums = db.sums("m00", regions)
    np.testing.assert_array_equal(round_trip(sums).to_dense(), sums.to_dense())

    fields = {"radii": [1, 2], "normals": np.eye(3)[:2], "frames": [np.eye(3)] * 2}
    empty = shapedb.Codes([], np.empty((0, 3)))
    for codes in (shapedb.Codes([[4, 1], [8]], [[0.1, 0, 1e9]] * 2, **fields), empty):
        for name in ("codes", "positions", *fields):
            np.testing.assert_array_equal(getattr(round_trip(codes), name), getattr(codes, name))

    foreign_sum = shapedb.Channel("default", 90, codebook=b"other").sum([[1]])
    with pytest.raises(shapedb.CodebookMismatchError):
        db.search(round_trip(foreign_sum))
    with pytest.raises(TypeError, match="pickle"), db.write() as tx:
        pickle.dumps(tx)


def test_an_archives_channels_and_meshes_survive_pickling(archive):
    assert round_trip(archive.database.channels) == archive.database.channels
    model = archive.database[archive.database.keys()[0]]
    for mesh in (round_trip(model).mesh(), round_trip(model.mesh())):
        np.testing.assert_array_equal(mesh.vertices, model.mesh().vertices)
