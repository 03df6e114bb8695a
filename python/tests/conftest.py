import numpy as np
import pytest
import trimesh

import shapedb


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    """The sample parts as files."""
    directory = tmp_path_factory.mktemp("models")
    for name, mesh in shapedb.sample_parts().items():
        trimesh.Trimesh(mesh.vertices, mesh.faces, process=False).export(directory / f"{name}.ply")
    return directory


@pytest.fixture(scope="session")
def archive(tmp_path_factory, models):
    """An archive of the sample parts, with a small codebook. Tests must not change it."""
    archive = shapedb.Archive(tmp_path_factory.mktemp("archive"))
    archive.index(models, descriptors=[shapedb.Descriptor("pod", units=2000, samples=12_000)])
    return archive


@pytest.fixture
def stored():
    """Codes and positions of 40 models, in 90 bits, with some shorter codes."""
    random = np.random.default_rng(0)
    codes = random.integers(30, size=(40, 50, 3)) * 3 + [0, 1, 2]
    codes[:, ::7, 2] = -1
    return codes, random.random((40, 50, 3))


@pytest.fixture
def db(tmp_path, stored):
    """A database of the `stored` models, with the keys m00 to m39."""
    db = shapedb.Database.create(tmp_path / "db", bits=90)
    with db.write() as tx:
        tx.put_many([f"m{index:02}" for index in range(40)], *stored)
    return db
