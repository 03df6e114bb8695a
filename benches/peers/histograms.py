"""Generates the codes of many models: from real meshes, or from distributions of bits."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

import shapedb

BIT_COUNT = 8000
# Every model with a multiple of this index is a query, and the source of no row.
QUERY_STRIDE = 9
# Each source mesh is described this many times, stretched at random.
VARIANT_COUNT = 4
MAX_STRETCH = 1.5
# The range of POD radii that enters an archive's whole-model histogram.
WHOLE_MODEL_POD = {"balls.features": 2500, "balls.radii": [0.154, 1.1]}
Codes = NDArray[np.int16]


class SparseVector(NamedTuple):
    bits: NDArray[np.int32]
    values: NDArray[np.float32]


def read_bit_distributions(archive_directory: Path) -> NDArray[np.float64]:
    """Returns each stored model's whole-model histogram, normalized to sum to 1."""
    database = shapedb.Database.open(archive_directory)
    counts = np.array([database[key].sums()[0].to_dense()[:BIT_COUNT] for key in database], float)
    return counts / counts.sum(axis=1, keepdims=True)


def convert_to_codes(counts: NDArray[np.int64], random: np.random.Generator) -> Codes:
    """Distributes the bit counts over codes of three distinct bits."""
    counts = np.minimum(counts, counts.sum() // 4)
    bits = np.repeat(np.arange(len(counts), dtype=np.int16), counts)
    codes = bits[: len(bits) // 3 * 3].reshape(3, -1).T
    return codes[random.permutation(len(codes))]


def generate_pod_models(
    distributions: NDArray[np.float64], count: int, seed: int
) -> Iterator[Codes]:
    """Yields models of 9,000 bits drawn from a Dirichlet(0.5) mixture of 2 or 3 distributions."""
    random = np.random.default_rng(seed)
    for _ in range(count):
        components = distributions[random.integers(len(distributions), size=random.integers(2, 4))]
        mixture = random.dirichlet([0.5] * len(components)) @ components
        yield convert_to_codes(random.multinomial(9000, mixture), random)


class RealModels:
    """Regions of stretched meshes as rows, and other meshes as queries."""

    def __init__(self, models_directory: Path) -> None:
        paths, _ = shapedb.model_files(models_directory)
        self.query_paths = paths[::QUERY_STRIDE]
        self.source_paths = [path for index, path in enumerate(paths) if index % QUERY_STRIDE]
        self.descriptor = shapedb.Descriptor("pod", parameters=WHOLE_MODEL_POD)
        samples = [self.descriptor.describe(path)[0][:1000] for path in self.source_paths[::4]]
        self.codebook = shapedb.Codebook.train(np.concatenate(samples), encoder="ssb", epochs=3)

    def encode(self, mesh: shapedb.Mesh) -> tuple[Codes, NDArray[np.float64]]:
        features, positions = self.descriptor.describe(mesh)
        assert positions is not None
        return self.codebook.encode(features).astype(np.int16), positions

    def generate_queries(self, count: int) -> Iterator[Codes]:
        return (self.encode(shapedb.Mesh(path))[0] for path in self.query_paths[:count])

    def generate_rows(self, count: int, seed: int) -> Iterator[Codes]:
        """Yields the features on one side of a random plane, which are 40% to 100% of a variant's."""
        random = np.random.default_rng(seed)
        variant_paths = self.source_paths * VARIANT_COUNT
        for path, rows in zip(
            variant_paths, np.array_split(range(count), len(variant_paths)), strict=True
        ):
            mesh = shapedb.Mesh(path)
            stretch = MAX_STRETCH ** random.uniform(-1, 1, size=3)
            codes, positions = self.encode(shapedb.Mesh(mesh.vertices * stretch, mesh.faces))
            for _ in rows:
                heights = positions @ random.normal(size=3)
                yield codes[np.argsort(heights)[: int(random.uniform(0.4, 1) * len(codes))]]


def generate_zipf_models(count: int, seed: int) -> Iterator[Codes]:
    """Yields models of 1,000 features from one of 200 topics with Zipf-distributed bits."""
    ranks = np.arange(20, BIT_COUNT + 20)
    topics = np.random.default_rng(0).gamma(0.3, size=(200, BIT_COUNT)) / ranks
    random = np.random.default_rng(seed)
    for topic in random.integers(len(topics), size=count):
        counts = random.multinomial(3000, topics[topic] / topics[topic].sum())
        yield convert_to_codes(counts, random)


def compute_unit_vector(codes: Codes) -> SparseVector:
    """Returns the vector whose inner products equal shapedb's scores."""
    counts = np.bincount(codes[codes >= 0])
    bits = np.flatnonzero(counts)
    return SparseVector(
        bits.astype(np.int32), np.sqrt(counts[bits] / counts.sum()).astype(np.float32)
    )
