"""Python and the command read the databases that the C examples wrote in `make -C capi test`."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import shapedb

OUTPUT_DIRECTORY = Path(__file__).parents[2] / "target" / "capi-test"

pytestmark = pytest.mark.skipif(not OUTPUT_DIRECTORY.exists(), reason="run `make -C capi test`")


def search_with_command(database, *arguments):
    command = [sys.executable, "-m", "shapedb", "search", database, *arguments, "--json"]
    hits = json.loads(subprocess.check_output(command))["hits"]
    return [(hit["key"], hit["score"]) for hit in hits]


def test_region_search_has_the_scores_that_c_printed():
    lines = (OUTPUT_DIRECTORY / "storage.txt").read_text().splitlines()
    expected = [(key, float(score)) for score, key in map(str.split, lines)]
    database = shapedb.Database.open(OUTPUT_DIRECTORY / "storage.db")
    assert database.search(database.sum("bracket", shapedb.Ball([0, 0, 0], 1))) == expected
    assert database["hinge"].attributes == {"mass": 3.5}


def test_archive_search_has_the_scores_that_c_printed():
    lines = (OUTPUT_DIRECTORY / "archive_hits.txt").read_text().splitlines()
    expected = [(key, float(score)) for score, key in map(str.split, lines)]
    path = OUTPUT_DIRECTORY / "archive.db"
    assert len(expected) == 3
    assert [(hit.key, hit.score) for hit in shapedb.Archive(path).search(key="second")] == expected
    assert search_with_command(path, "--key", "second") == expected
