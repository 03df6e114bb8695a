"""Search engines behind one interface: `build` an index, open it, and `search` for the top 10.

`settings` lists the extra arguments of `search` to measure. Each baseline is imported on first use,
so that it does not add to the memory of the others.
"""

import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from histograms import BIT_COUNT, Codes, SparseVector
from scipy import sparse

import shapedb

# The principal components that a dense index holds, and how many of its hits are scored exactly.
COMPONENT_COUNT = 256
CANDIDATE_COUNTS = (50, 100, 200, 400, 800)


def iterate_rows(matrix: sparse.csr_array) -> Iterator[SparseVector]:
    for start, end in zip(matrix.indptr[:-1], matrix.indptr[1:], strict=True):
        yield SparseVector(matrix.indices[start:end], matrix.data[start:end])


class Shapedb:
    settings = (("exact",), ("approximate",))

    @staticmethod
    def build(directory: Path, models: list[Codes]) -> None:
        with shapedb.Database.create(directory, BIT_COUNT).write() as transaction:
            transaction.put_many(
                [f"{model_index:07}" for model_index in range(len(models))], models
            )

    def __init__(self, directory: Path) -> None:
        self.database = shapedb.Database.open(directory)

    def search(self, codes: Codes, mode: str) -> list[int]:
        hits = self.database.search(codes, 10, approximate=mode == "approximate")
        return [int(hit.key) for hit in hits]


class Scipy:
    settings = ((),)

    @staticmethod
    def build(directory: Path, matrix: sparse.csr_array) -> None:
        sparse.save_npz(directory / "columns", matrix.tocsc(), compressed=False)

    def __init__(self, directory: Path) -> None:
        self.columns = sparse.load_npz(directory / "columns.npz")

    def search(self, query: SparseVector) -> list[int]:
        return np.argpartition(self.columns[:, query.bits] @ query.values, -10)[-10:].tolist()


class Faiss:
    settings = ((),)

    @staticmethod
    def build(directory: Path, matrix: sparse.csr_array) -> None:
        import faiss

        index = faiss.IndexFlatIP(BIT_COUNT)
        for start in range(0, matrix.shape[0], 10_000):
            index.add(matrix[start : start + 10_000].toarray())
        faiss.write_index(index, str(directory / "flat"))

    def __init__(self, directory: Path) -> None:
        import faiss

        self.index = faiss.read_index(str(directory / "flat"))

    def search(self, query: SparseVector) -> list[int]:
        dense = np.zeros((1, BIT_COUNT), np.float32)
        dense[0, query.bits] = query.values
        return self.index.search(dense, 10)[1][0].tolist()


class ProjectedFaiss:
    """An approximate FAISS index of principal components, whose candidates are scored exactly."""

    factory: str
    search_parameter: str

    @classmethod
    def build(cls, directory: Path, matrix: sparse.csr_array) -> None:
        import faiss

        # A randomized singular value decomposition of a sample of the rows.
        sample = matrix[:: max(1, matrix.shape[0] // 10_000)]
        basis = np.random.default_rng(0).normal(size=(BIT_COUNT, COMPONENT_COUNT))
        for _ in range(3):
            basis = np.linalg.qr(sample.T @ (sample @ basis.astype(np.float32)))[0]
        projected = matrix @ basis
        index = faiss.index_factory(COMPONENT_COUNT, cls.factory, faiss.METRIC_INNER_PRODUCT)
        index.train(projected)
        index.add(projected)
        faiss.write_index(index, str(directory / "index"))
        np.save(directory / "basis", basis)
        sparse.save_npz(directory / "rows", matrix, compressed=False)

    def __init__(self, directory: Path) -> None:
        import faiss

        self.index = faiss.read_index(str(directory / "index"))
        self.basis = np.ascontiguousarray(np.load(directory / "basis.npy"))
        self.rows = sparse.load_npz(directory / "rows.npz")
        self.parameters = faiss.ParameterSpace()

    def search(self, query: SparseVector, search_width: int, candidate_count: int) -> list[int]:
        self.parameters.set_index_parameter(self.index, self.search_parameter, search_width)
        projected = query.values @ self.basis[query.bits]
        candidates = self.index.search(projected[None], candidate_count)[1][0]
        candidates = candidates[candidates >= 0]
        dense = np.zeros(BIT_COUNT, np.float32)
        dense[query.bits] = query.values
        return candidates[np.argsort(self.rows[candidates] @ dense)[-10:]].tolist()


class Hnsw(ProjectedFaiss):
    factory = "HNSW32"
    search_parameter = "efSearch"
    settings = tuple(itertools.product((64, 256, 1024, 4096), CANDIDATE_COUNTS))


class Ivf(ProjectedFaiss):
    factory = "IVF512,SQ8"
    search_parameter = "nprobe"
    settings = tuple(itertools.product((4, 8, 16, 32, 64), CANDIDATE_COUNTS))


class Qdrant:
    settings = ((),)

    @staticmethod
    def build(directory: Path, matrix: sparse.csr_array) -> None:
        import qdrant_edge

        config = qdrant_edge.EdgeConfig(
            sparse_vectors={"sum": qdrant_edge.EdgeSparseVectorParams()}
        )
        shard = qdrant_edge.EdgeShard.create(str(directory), config)
        for start in range(0, matrix.shape[0], 1000):
            vectors = (
                qdrant_edge.SparseVector(row.bits.tolist(), row.values.tolist())
                for row in iterate_rows(matrix[start : start + 1000])
            )
            points = [
                qdrant_edge.Point(model_index, {"sum": vector})
                for model_index, vector in enumerate(vectors, start)
            ]
            shard.update(qdrant_edge.UpdateOperation.upsert_points(points))
        shard.optimize()
        shard.flush()
        shard.close()

    def __init__(self, directory: Path) -> None:
        import qdrant_edge

        self.module = qdrant_edge
        self.shard = qdrant_edge.EdgeShard.load(str(directory))

    def search(self, query: SparseVector) -> list[int]:
        vector = self.module.SparseVector(query.bits.tolist(), query.values.tolist())
        request = self.module.SearchRequest(self.module.Query.Nearest(vector, using="sum"), 10)
        return [point.id for point in self.shard.search(request)]


class Seismic:
    # query_cut is the number of query bits whose lists are read; heap_factor controls pruning.
    settings = tuple(itertools.product((3, 5, 10, 20, 40, 80), (1.0, 0.9, 0.8, 0.7)))

    @staticmethod
    def build(directory: Path, matrix: sparse.csr_array) -> None:
        import seismic

        input_path = directory / "rows.bin"
        with input_path.open("wb") as file:
            file.write(np.uint32(matrix.shape[0]).tobytes())
            for bits, values in iterate_rows(matrix):
                file.write(np.uint32(len(bits)).tobytes() + bits.tobytes() + values.tobytes())
        seismic.SeismicIndexRaw.build(str(input_path), n_postings=1000).save(str(directory / "raw"))
        input_path.unlink()

    def __init__(self, directory: Path) -> None:
        import seismic

        self.index = seismic.SeismicIndexRaw.load(str(next(directory.glob("raw*"))))

    def search(self, query: SparseVector, query_cut: int, heap_factor: float) -> list[int]:
        return [
            model_index
            for _, model_index in self.index.search(*query, 10, query_cut, heap_factor, 0, True)
        ]


ENGINES = {
    engine.__name__.lower(): engine
    for engine in (Shapedb, Scipy, Faiss, Hnsw, Ivf, Qdrant, Seismic)
}
