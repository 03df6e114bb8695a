import pickle

import numpy as np
import pytest

import shapedb
from shapedb import Ball, Box, Database, FeatureSet, HalfSpace


def count_bits(codes):
    return np.bincount(codes[codes >= 0], minlength=90)


def test_search_equals_numpy(db, stored):
    normalized = np.sqrt([count_bits(codes) for codes in stored[0]])
    normalized /= np.linalg.norm(normalized, axis=1, keepdims=True)
    scores = normalized @ normalized.T
    hits = db.search(stored[0][3], k=5)
    assert [hit.key for hit in hits] == [f"m{index:02}" for index in np.argsort(-scores[3])[:5]]
    assert db.search(stored[0][3], k=5, approximate=True) == hits
    table = db.search_many(stored[0], k=5)
    np.testing.assert_allclose(table.scores, -np.sort(-scores)[:, :5], atol=1e-11)
    assert list(table.keys[3]) == [hit.key for hit in hits]
    assert (
        db.search(shapedb.Sum(count_bits(stored[0][3])), 5)
        == db.search(db["m03"].sums(), 5)
        == hits
    )
    padded_table = db.search_many(stored[0][:1], k=2, min_score=1)
    assert list(padded_table.keys[0]) == ["m00", None] and np.isnan(padded_table.scores[0, 1])


@pytest.mark.parametrize("dtype", ["i1", "i2", "i4", ">i4", "f2", "f4", "f8"])
def test_any_array_type_and_layout_gives_the_same_hits(db, stored, dtype):
    codes = stored[0][0].astype(dtype)
    ragged = [[bit for bit in code if bit >= 0] for code in codes.tolist()]
    for form in (codes, np.asfortranarray(codes), codes[::-1, ::-1], codes.tolist(), ragged):
        assert db.search(form) == db.search(stored[0][0])
    assert db.search(codes[:, :2].astype("u8")) == db.search(codes[:, :2].astype("u2"))


def test_sums_equal_numpy(db, stored):
    codes = stored[0][5]
    positions = stored[1][5]
    ball = Ball([0.5] * 3, 0.4)
    in_ball = np.linalg.norm(positions - 0.5, axis=1) <= 0.4
    cases = [
        (ball | Box([0, 0, 0], [0.5, 1, 1]), in_ball | (positions[:, 0] <= 0.5)),
        (ball & HalfSpace([0, 2, 0], 1), in_ball & (positions[:, 1] <= 0.5)),
        (pickle.loads(pickle.dumps(ball - FeatureSet(range(20)))), in_ball & (np.arange(50) >= 20)),
    ]
    expected = [count_bits(codes[mask]) for _, mask in cases]
    sums = db.sums("m05", [region for region, _ in cases])
    np.testing.assert_array_equal(sums.to_dense(), expected)
    np.testing.assert_array_equal(sums.to_scipy().toarray(), expected)
    np.testing.assert_array_equal(db.sum("m05", cases[0][0]).to_dense(), expected[0])
    assert list(db.sum_balls("m05", [ball.center], 0.4)) == [db.sum("m05", ball)]

    with db.write() as tx:
        tx.put_region("m05", "middle", ball)
    assert db.search_regions(codes[in_ball]) == [("m05", "middle", 1.0)]
    assert db["m05"].regions()[0].region == ball


def test_stored_model_round_trips(tmp_path):
    channels = [shapedb.Channel("a", 9), shapedb.Channel("b", 5, weight=2, metric="intersection")]
    db = Database.create(tmp_path, channels=channels)
    codes_a = shapedb.Codes(
        [[4, 1], [8]], [[0.1, 0, 1e9]] * 2, radii=[1, 2], frames=[np.eye(3)] * 2
    )
    with db.write() as tx:
        attributes = {"mass": np.float32(2), "name": "é"}
        tx.put("k", {"a": codes_a, "b": [[0]]}, attributes=attributes, blobs={"raw": b"\0"})
        tx.set_attributes("k", {"name": None, "id": 7})
    model = db["k"]
    assert (model.attributes, model.blob("raw")) == ({"mass": 2, "id": 7}, b"\0")
    assert model.codes().codes.tolist() == [[1, 4], [8, -1]]
    assert model.codes().positions.tolist() == [[0.1, 0, 1e9]] * 2 and model.codes().normals is None
    assert db.search([[0]], channel="b", where="mass = 2") == [("k", 1.0)]


def test_a_block_that_raises_commits_nothing(db):
    before = db.snapshot()
    with pytest.raises(ZeroDivisionError), db.write() as tx:
        tx.remove("m00")
        tx.reencode(shapedb.Channel("new", 2), lambda model: 1 / 0)
    assert "m00" in db and len(db.channels) == 1
    with db.write() as tx:
        tx.remove("m00")
        tx.reencode(shapedb.Channel("new", 40), lambda model: [[int(model.key[1:])]])
    assert (len(before), len(db)) == (40, 39)
    assert db.search([[7]], 1, channel="new") == [("m07", 1.0)]


@pytest.mark.parametrize(
    ("arguments", "error", "message_pattern"),
    [
        ({"codes": [[1.5]]}, ValueError, "codes: 1.5"),
        ({"codes": [[-2]]}, ValueError, "codes: bit -2"),
        ({"codes": [[90]]}, ValueError, "codes: bit 90"),
        ({"codes": [[2**32 + 1]]}, ValueError, "codes"),
        ({"codes": np.array([[2**64 - 1]], "u8")}, ValueError, "codes"),
        ({"codes": [[3, 3]]}, ValueError, "repeats"),
        ({"codes": [1, 2]}, ValueError, "codes: the shape"),
        ({"codes": "text"}, TypeError, "codes"),
        ({"codes": np.ones((1, 1), bool)}, TypeError, "codes"),
        ({"positions": [[0, 0]]}, ValueError, "positions: the shape"),
        ({"positions": np.zeros((2, 3))}, ValueError, "positions: 2 rows for 1"),
        ({"positions": [[0, np.nan, 0]]}, ValueError, "positions"),
        ({"attributes": {"id": 2**60 + 1}}, ValueError, "id"),
        ({"attributes": {"id": [1]}}, TypeError, "id"),
    ],
)
def test_error_names_the_invalid_argument(db, arguments, error, message_pattern):
    with db.write() as tx, pytest.raises(error, match=message_pattern):
        tx.put("new", **{"codes": [[1]]} | arguments)
    assert "new" not in db


def test_each_failure_has_its_exception(db, tmp_path):
    with pytest.raises(ValueError, match="k: -1"):
        db.search([[1]], k=-1)
    with pytest.raises(KeyError, match="absent"):
        db.sum("absent")
    with pytest.raises(FileNotFoundError):
        Database.open(tmp_path / "absent")
    with pytest.raises(FileExistsError):
        Database.create(db.path, 9)
    with db.write() as tx, pytest.raises(shapedb.BusyError):
        Database.open(db.path, lock_timeout=0).write()
    db.close()
    for operation in (lambda: tx.remove("m00"), lambda: db.search([[1]]), db.write):
        with pytest.raises(shapedb.ClosedError):
            operation()


def test_export_backup_merge_and_repair_preserve_search_results(db, tmp_path):
    db.export(tmp_path / "all.jsonl")
    db.backup(tmp_path / "backup")
    merged = Database.create(tmp_path / "merged", 90)
    assert merged.merge([tmp_path / "backup"]) == 40
    next((tmp_path / "backup").glob("*.post")).unlink()
    assert not Database.verify(tmp_path / "backup").sound
    assert Database.repair(tmp_path / "backup").saved == 40
    imported = Database.from_export(tmp_path / "new", tmp_path / "all.jsonl")
    for copy in (merged, imported, Database.open(tmp_path / "backup")):
        assert copy.search([[1, 2]]) == db.search([[1, 2]])


def test_codebook_gives_similar_features_similar_codes():
    random = np.random.default_rng(0)
    centres = random.normal(size=(20, 16))
    features = centres[np.arange(4000) % 20] + random.normal(0, 0.05, (4000, 16))
    codebook = pickle.loads(
        pickle.dumps(shapedb.Codebook.train(features, units=np.int64(200), k=2))
    )
    codes = codebook.encode(features)
    channel = shapedb.Channel("c", codebook.bits)
    assert channel.score(codes[0:2000:20], codes[2000::20]) > 0.7
    assert channel.score(codes[0::20], codes[1::20]) < 0.1
    whitened = pickle.loads(pickle.dumps(shapedb.Whitening(features, 8))).apply(features)
    covariance = np.cov(whitened.T)
    np.testing.assert_allclose(covariance / covariance[0, 0], np.eye(8), atol=0.01)
    with pytest.raises(ValueError, match="unit_count"):
        shapedb.Codebook.train(features, unit_count=5)
