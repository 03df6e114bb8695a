"""The `device` argument. With a build that has the `gpu` feature, set SHAPEDB_GPU to test it."""

import multiprocessing
import os
import subprocess

import numpy as np
import pytest

import shapedb

requires_gpu = pytest.mark.skipif("SHAPEDB_GPU" not in os.environ, reason="SHAPEDB_GPU is not set")
FEATURES = np.random.default_rng(0).normal(size=(20_000, 16)).astype(np.float32)


def encode_on_gpu(codebook):
    return codebook.encode(FEATURES, device="gpu")


def test_unknown_device_is_refused():
    with pytest.raises(ValueError, match='"cuda" is not one of cpu, gpu'):
        shapedb.Codebook.train(FEATURES, device="cuda")


def test_unavailable_gpu_is_an_error_and_creates_no_archive(models, tmp_path):
    command = ["shapedb", "index", tmp_path / "archive", models, "--device", "gpu"]
    environment = os.environ | {"SHAPEDB_GPU": "no such adapter"}
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert result.returncode == 2 and "GPU error" in result.stderr
    assert not (tmp_path / "archive").exists()


def test_every_array_layout_gives_the_same_codes():
    codebook = shapedb.Codebook.train(FEATURES, units=64, epochs=1)
    expected = np.concatenate([codebook.encode(part) for part in np.split(FEATURES, 4)])
    for features in (FEATURES, np.asfortranarray(FEATURES), FEATURES.astype(np.float64)):
        np.testing.assert_array_equal(codebook.encode(features), expected)


@requires_gpu
def test_gpu_returns_the_cpu_codes_and_hits(tmp_path):
    codebook = shapedb.Codebook.train(FEATURES, units=64, epochs=1, device="gpu")
    codes = encode_on_gpu(codebook)
    np.testing.assert_array_equal(codes, codebook.encode(FEATURES))
    parts = np.split(codes, 200)
    database = shapedb.Database.create(tmp_path / "db", bits=codebook.bits)
    with database.write() as transaction:
        transaction.put_many([str(index) for index in range(150)], parts[:150])
    actual = database.search_many(parts[140:], device="gpu")
    expected = database.search_many(parts[140:])
    np.testing.assert_array_equal(actual.keys, expected.keys)
    np.testing.assert_array_equal(actual.scores, expected.scores)


@requires_gpu
def test_gpu_of_the_parent_is_refused_in_a_forked_child():
    codebook = shapedb.Codebook.train(FEATURES, units=64, epochs=0, device="gpu")
    with (
        multiprocessing.get_context("fork").Pool(1) as pool,
        pytest.raises(shapedb.DeviceError, match="before a fork"),
    ):
        pool.apply_async(encode_on_gpu, (codebook,)).get(timeout=60)
