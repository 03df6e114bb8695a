"""Records of the Rust `log` crate reach the Python logger "shapedb"."""

import logging
import multiprocessing
import os
import subprocess
import sys
import threading

import numpy as np
import pytest

import shapedb
from shapedb import Database

TIMEOUT_SECONDS = 60


def test_records_arrive_before_the_call_returns_or_raises(tmp_path, caplog):
    caplog.set_level(logging.DEBUG, "shapedb")
    path = tmp_path / "100%s absent"
    with pytest.raises(shapedb.NoDatabaseError):
        Database.open(path)
    assert ("shapedb", logging.DEBUG, f"opening the database at {path}") in caplog.record_tuples


def test_level_changes_apply_to_the_next_call(db, caplog):
    for level in (logging.INFO, logging.DEBUG, logging.INFO):
        caplog.set_level(level, "shapedb")
        caplog.clear()
        Database.open(db.path)
        assert ("opening the database" in caplog.text) == (level == logging.DEBUG)


def test_worker_records_arrive_on_the_calling_thread_during_a_long_call(caplog):
    caplog.set_level(logging.DEBUG, "shapedb")
    records_during_call = []

    def cancel_training(*_progress):
        records_during_call.extend(caplog.records)
        raise InterruptedError

    features = np.random.default_rng(0).normal(size=(5000, 16))
    with pytest.raises(InterruptedError):
        shapedb.Codebook.train(features, epochs=10**9, progress=cancel_training)
    threads_by_message = {record.getMessage(): record.thread for record in records_during_call}
    assert threads_by_message["training a codebook on 5000 features"] == threading.get_ident()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="the platform has no fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_forked_child_logs_only_its_own_records_while_the_parent_logs(db, tmp_path, caplog):
    caplog.set_level(logging.DEBUG, "shapedb")
    child_path = tmp_path / "child"
    Database.create(child_path, bits=2).close()
    stop = threading.Event()

    def log_in_parent():
        while not stop.is_set():
            Database.open(db.path)

    def log_in_child():
        caplog.records.clear()
        Database.open(child_path)
        messages = [message for message in caplog.messages if "opening the database" in message]
        assert messages == [f"opening the database at {child_path}"]

    thread = threading.Thread(target=log_in_parent)
    thread.start()
    try:
        for _ in range(10):
            child = multiprocessing.get_context("fork").Process(target=log_in_child, daemon=True)
            child.start()
            child.join(TIMEOUT_SECONDS)
            assert child.exitcode == 0
    finally:
        stop.set()
        thread.join()


def test_unconfigured_logging_prints_nothing(db):
    script = """
import logging, sys, shapedb
shapedb.Database.open(sys.argv[1])
logging.getLogger("shapedb").warning("a warning")
"""
    command = [sys.executable, "-c", script, db.path]
    result = subprocess.run(command, capture_output=True, check=True, timeout=TIMEOUT_SECONDS)
    assert result.stderr == b""
