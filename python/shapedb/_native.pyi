"""The classes and functions that are implemented in Rust. Import them from `shapedb`."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypeAlias, final, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray
from typing_extensions import Self, disjoint_base

from . import results

__all__ = [
    "Archive", "Ball", "Box", "Channel", "Codebook", "Codes", "ComparisonRenderer", "Database",
    "Descriptor", "FeatureSet", "Gallery", "HalfSpace", "Mesh", "Model", "Reader", "Region",
    "Snapshot", "Sum", "Sums", "Transaction", "Whitening", "__version__", "compare", "model_files",
    "read_scene", "run_command", "sample_parts",
]  # fmt: skip
__version__: str

_Path: TypeAlias = str | os.PathLike[str]
# A path, a `Mesh`, a trimesh, meshio or Open3D object, a (vertices, faces) pair or points.
_MeshLike: TypeAlias = Any
_Float64Array: TypeAlias = NDArray[np.float64]
_Float32Array: TypeAlias = NDArray[np.float32]
_UInt32Array: TypeAlias = NDArray[np.uint32]
_CodesLike: TypeAlias = Codes | ArrayLike
_Query: TypeAlias = _CodesLike | Sum | Sequence[Sum]
_AttributeChanges: TypeAlias = Mapping[str, str | float | None]
_Device: TypeAlias = Literal["cpu", "gpu"]
_Progress: TypeAlias = Callable[[str, int, int], object] | bool | None

def model_files(
    paths: _Path | Iterable[_Path], *, exclude: str | Iterable[str] | None = None
) -> tuple[list[Path], list[results.Failure]]:
    """Returns the model files that `Archive.index` would find under `paths`, and the paths that
    could not be read.

    `exclude` is one or more glob patterns to skip.
    """

def compare(a: _MeshLike, b: _MeshLike) -> results.Comparison:
    """Aligns `a` with `b` on the surface that they share, and measures how they differ."""

def read_scene(path: _Path) -> results.Scene:
    """Reads the structure of a model file: its shared meshes, and their named instances."""

def sample_parts() -> dict[str, Mesh]:
    """Returns 24 generated parts by name, for trying an archive without any files."""

def run_command(arguments: Sequence[str]) -> int:
    """Runs the `shapedb` command and returns its exit code. `arguments` starts with the program
    name.
    """

@disjoint_base
class Region:
    """A subset of a model's features, usually those whose position lies in a volume.

    Create one with `Ball`, `Box`, `HalfSpace` or `FeatureSet`, and combine them with `|`, `&` and
    `-`. Coordinates are the model's own.
    """

    def __new__(cls, json: str) -> Self:
        """Parses the result of `to_json`."""

    def to_json(self) -> str:
        """Returns the region's definition in the JSON format of an export."""

    def whole_support(self) -> Region:
        """Returns a region that contains a feature only if its entire support lies in this region.

        A feature's support is the ball that it describes, given by its position and radius.
        """

    def __or__(self, other: Region, /) -> Region:
        """Returns the union of the two regions."""

    def __and__(self, other: Region, /) -> Region:
        """Returns the intersection of the two regions."""

    def __sub__(self, other: Region, /) -> Region:
        """Returns this region without `other`."""

    def __ror__(self, other: Region, /) -> Region:
        """Returns the union of the two regions."""

    def __rand__(self, other: Region, /) -> Region:
        """Returns the intersection of the two regions."""

    def __rsub__(self, other: Region, /) -> Region:
        """Returns `other` without this region."""

@final
class Ball(Region):
    """A solid sphere, including its boundary."""

    def __new__(cls, center: ArrayLike, radius: float) -> Self:
        """Creates the ball of `radius` around `center`, which has three coordinates."""

    @property
    def center(self) -> tuple[float, float, float]:
        """The center, in the model's coordinates."""

    @property
    def radius(self) -> float:
        """The radius, in the model's units."""

@final
class Box(Region):
    """A solid box, including its boundary."""

    def __new__(
        cls,
        low: ArrayLike,
        high: ArrayLike,
        *,
        axes: ArrayLike | None = None,
        origin: ArrayLike | None = None,
    ) -> Self:
        """Creates the box between the corners `low` and `high`, axis-aligned by default.

        With `axes` (three orthonormal rows) and `origin`, the corners are offsets from `origin`
        along those axes.
        """

@final
class HalfSpace(Region):
    """One side of a plane, including the plane."""

    def __new__(cls, normal: ArrayLike, offset: float) -> Self:
        """Creates the region of the points `p` with `normal @ p <= offset`."""

@final
class FeatureSet(Region):
    """An explicit set of features, which needs no positions."""

    def __new__(cls, numbers: ArrayLike) -> Self:
        """Selects the features whose row indices in the model's codes are `numbers`."""

@final
class Codes:
    """A model's features in one channel: a code for each and, optionally, its position.

    A feature describes a small patch of a shape. Its code is a sparse binary vector, stored as the
    positions of the bits that are set.
    """

    def __new__(
        cls,
        codes: _CodesLike,
        positions: ArrayLike | None = None,
        *,
        radii: ArrayLike | None = None,
        normals: ArrayLike | None = None,
        frames: ArrayLike | None = None,
    ) -> Self:
        """Copies and validates the arrays, which have one row for each feature.

        `codes` is `[features, k]` bit positions, with -1 or a masked entry where a code is shorter;
        lists may differ in length. `positions` and `normals` are `[features, 3]`, `radii` is
        `[features]` and `frames` is `[features, 3, 3]`. `radii`, `normals` and `frames` require
        `positions`.
        """

    @property
    def codes(self) -> NDArray[np.int64]:
        """The bit positions, `[features, k]`: ascending in each row, then padded with -1."""

    @property
    def positions(self) -> _Float64Array | None:
        """The position of each feature, `[features, 3]`, or None."""

    @property
    def radii(self) -> _Float64Array | None:
        """The radius of the ball that each feature describes, `[features]`, or None."""

    @property
    def normals(self) -> _Float32Array | None:
        """The surface normal at each feature, `[features, 3]`, or None."""

    @property
    def frames(self) -> _Float32Array | None:
        """Each feature's local axes as rows, `[features, 3, 3]`, or None."""

    def select(self, region: Region) -> _UInt32Array:
        """Returns the indices of the features in `region`."""

    def __len__(self) -> int:
        """Returns the number of features."""

@final
class Sum:
    """A histogram that counts how often each bit is set in the codes of a model or a region.

    Searches compare sums, and any sum can be a query.
    """

    def __new__(cls, counts: ArrayLike, *, channel: str | None = None) -> Self:
        """Creates a sum from one count for every bit. `channel` defaults to the first channel."""

    @property
    def bits(self) -> _UInt32Array:
        """The bit positions with a non-zero count, in ascending order."""

    @property
    def counts(self) -> _UInt32Array:
        """The count of each position in `bits`."""

    @property
    def channel(self) -> str | None:
        """The name of the sum's channel, or None for the first channel."""

    def to_dense(self) -> _UInt32Array:
        """Returns one count for every bit of the channel."""

    def to_scipy(self) -> Any:
        """Returns the counts as a `scipy.sparse.csr_array` of one row. Requires SciPy."""

@final
class Sums:
    """A sequence of sums in one channel, as `Reader.sums` and `Reader.sum_balls` return."""

    def to_dense(self) -> _UInt32Array:
        """Returns the counts as an array, `[sums, bits]`."""

    def to_scipy(self) -> Any:
        """Returns the counts as a `scipy.sparse.csr_array`, `[sums, bits]`. Requires SciPy."""

    def __len__(self) -> int:
        """Returns the number of sums."""

    def __getitem__(self, index: int, /) -> Sum:
        """Returns the sum at `index`, which may be negative."""

@final
class Channel:
    """One kind of code that models may have, and how its sums are scored.

    A database has a channel for each descriptor. A search over several channels fuses their scores
    by weight.
    """

    def __new__(
        cls,
        name: str,
        bits: int,
        *,
        weight: float = 1.0,
        bit_weights: ArrayLike | None = None,
        metric: str = "cosine",
        min_radius: float | None = None,
        feature_postings: bool = False,
        recipe: str = "",
        codebook: bytes | None = None,
    ) -> Self:
        """Defines a channel whose codes have bit positions from 0 to `bits - 1`.

        `weight` is its weight in a fused score, and `bit_weights` has one weight for each bit.
        `metric` is "cosine" or "intersection". Features whose radius is below `min_radius` are left
        out of whole-model sums. `feature_postings` builds the index that `Reader.search_features`
        needs. `recipe` and `codebook` are stored for the application; a sum from another codebook
        raises `CodebookMismatchError`.
        """

    @property
    def name(self) -> str:
        """The channel's name, which is unique in its database."""

    @property
    def bits(self) -> int:
        """The number of bit positions."""

    @property
    def weight(self) -> float:
        """The channel's weight in a fused score."""

    @property
    def bit_weights(self) -> _Float64Array | None:
        """The weight of each bit, or None if all are 1."""

    @property
    def recipe(self) -> str:
        """The stored description of how the features are computed."""

    @property
    def codebook(self) -> bytes:
        """The stored codebook's bytes, which are empty if there is none."""

    def sum(self, codes: _CodesLike) -> Sum:
        """Returns the whole-model sum of `codes`, as the database would compute it."""

    def score(self, a: _CodesLike | Sum, b: _CodesLike | Sum) -> float:
        """Returns the similarity of `a` and `b` from 0 to 1, as a search would compute it."""

@final
class Model:
    """A stored model, as of the commit at which it was read. Get one with `database[key]`."""

    @property
    def key(self) -> str:
        """The string that identifies the model in its database."""

    @property
    def attributes(self) -> dict[str, str | float]:
        """A copy of the model's attributes: the text and numbers that `where` conditions test."""

    @property
    def blob_names(self) -> list[str]:
        """The names of the byte strings that are stored with the model."""

    def blob(self, name: str) -> bytes | None:
        """Returns the byte string stored as `name`, or None."""

    def codes(self, channel: str | None = None) -> Codes:
        """Returns the model's codes and their positions in `channel`, by default the first."""

    def sums(self) -> list[Sum]:
        """Returns the whole-model sum in each of the model's channels. The list can be a query."""

    def regions(self) -> list[results.NamedRegion]:
        """Returns the model's named regions, ordered by name."""

    def mesh(self) -> Mesh:
        """Returns the mesh that an archive indexed under this key."""

@disjoint_base
class Reader:
    """The read operations of `Database` and `Snapshot`.

    A `Database` answers each call from its last commit, and a `Snapshot` always from the same one.
    `channel` defaults to the first channel. `where` is a condition on attributes, such as "size <
    50". Scores range from 0 to 1, and hits below `min_score` are omitted.
    """

    def search(
        self,
        query: _Query,
        k: int = 10,
        *,
        where: str | None = None,
        min_score: float = 0.0,
        rerank: bool = False,
        approximate: bool = False,
        channel: str | None = None,
    ) -> list[results.Hit]:
        """Returns the exact top `k` models for `query`, best first.

        `query` is codes, a `Sum`, or a list with one sum for each channel. `rerank` reorders the
        hits by diffusion over their mutual similarities. `channel` searches only that channel; a
        `Sum` of another channel raises `InvalidError`. `approximate` skips unlikely models: it is
        faster in a large database and may miss a few hits, but the scores stay exact.
        """

    def search_many(
        self,
        queries: Iterable[_Query] | Sums,
        k: int = 10,
        *,
        where: str | None = None,
        min_score: float = 0.0,
        rerank: bool = False,
        approximate: bool = False,
        channel: str | None = None,
        device: _Device = "cpu",
    ) -> results.HitTable:
        """Runs `search` for each of `queries`, on every core or on the GPU.

        The result has `keys` and `scores`, each `[queries, k]`, or narrower if there are fewer than
        `k` models. Shorter rows are padded with None and NaN. Both devices give the same result,
        except that a GPU ignores `approximate`.
        """

    def search_regions(
        self,
        query: _Query,
        k: int = 10,
        *,
        where: str | None = None,
        min_score: float = 0.0,
        channel: str | None = None,
    ) -> list[results.RegionHit]:
        """Returns the exact top `k` named regions, which `Transaction.put_region` stores."""

    def search_balls(
        self,
        query: _Query,
        k: int = 10,
        *,
        where: str | None = None,
        min_score: float = 0.0,
        channel: str | None = None,
    ) -> list[results.BallHit]:
        """Returns the ball most similar to `query` in each of up to `k` models.

        The search is approximate, because it examines only a shortlist of models.
        """

    def search_features(
        self,
        codes: _CodesLike,
        k: int = 10,
        *,
        where: str | None = None,
        channel: str | None = None,
    ) -> list[results.FeatureHit]:
        """Returns up to `k` models that have features with these `codes`, and the matching pairs.

        The channel must have `feature_postings`.
        """

    def sum(
        self, key: str, region: Region | str | None = None, *, channel: str | None = None
    ) -> Sum:
        """Returns the sum of the codes of model `key`.

        `region` is a `Region`, the name of a stored region, or None for the whole model.
        """

    def sums(self, key: str, regions: Iterable[Region], *, channel: str | None = None) -> Sums:
        """Returns the sum of model `key` over each of `regions`, faster than separate calls."""

    def sum_balls(
        self, key: str, centers: ArrayLike, radii: ArrayLike, *, channel: str | None = None
    ) -> Sums:
        """Returns `sums` for balls with `centers`, `[balls, 3]`, and one radius or one for each."""

    def keys(self, *, where: str | None = None) -> list[str]:
        """Returns the sorted keys of all models, or of those that match `where`."""

    def get(self, key: str) -> Model | None:
        """Returns the model with `key`, or None."""

    @property
    def channels(self) -> list[Channel]:
        """The channels. The first is the default."""

    @property
    def properties(self) -> dict[str, str | float]:
        """A copy of the values that `Transaction.set_properties` stored for the whole database."""

    @property
    def generation(self) -> int:
        """The version number, which each commit increments."""

    def info(self) -> results.DatabaseStats:
        """Returns the numbers of models, features, regions and segments, and the disk usage."""

    def export(self, file: _Path) -> None:
        """Writes the whole database to `file` as JSON Lines, atomically.

        The file's permissions are no wider than the database's. `Database.from_export` reads it.
        """

    def close(self) -> None:
        """Releases the files. Later reads and writes raise `ClosedError`."""

    def __enter__(self) -> Self:
        """Returns this handle, which the end of the `with` block closes."""

    def __exit__(self, *_exception: object) -> None:
        """Closes the handle."""

    def __len__(self) -> int:
        """Returns the number of models."""

    def __contains__(self, key: str, /) -> bool:
        """Returns whether a model has `key`."""

    def __getitem__(self, key: str, /) -> Model:
        """Returns the model with `key`, or raises `NotFoundError`."""

    def __iter__(self) -> Iterator[str]:
        """Iterates over the sorted keys."""

@final
class Snapshot(Reader):
    """A view of a database that no later commit changes. Get one with `Database.snapshot`."""

@final
class Database(Reader):
    """A directory of models with their codes and regions, for one writer and many readers.

    Use it if your application computes the codes. To index model files, use `Archive`.
    """

    @staticmethod
    def create(
        path: _Path, bits: int | None = None, *, channels: Sequence[Channel] | None = None
    ) -> Database:
        """Creates a database in the new or empty directory `path`.

        Give either `bits`, for one channel with that many bit positions, or `channels`.
        """

    @staticmethod
    def open(path: _Path, *, lock_timeout: float = 5.0) -> Database:
        """Opens the database at `path`, or raises `NoDatabaseError`.

        `lock_timeout` is the lock timeout: a write waits that many seconds for another writer, then
        raises `BusyError`.
        """

    @staticmethod
    def from_export(path: _Path, file: _Path) -> Database:
        """Creates a database in the new or empty directory `path` from a `file` that `export`
        wrote.
        """

    @staticmethod
    def verify(path: _Path) -> results.VerifyReport:
        """Checks every checksum, and that the sums and the search index agree with the codes."""

    @staticmethod
    def repair(path: _Path) -> results.RepairReport:
        """Rebuilds a corrupted database from the readable data, and keeps the corrupted files."""

    @property
    def path(self) -> Path:
        """The database's directory."""

    def snapshot(self) -> Snapshot:
        """Returns a fixed view of the last commit by any process."""

    def write(self) -> Transaction:
        """Begins a transaction. Its `with` block commits, unless the block raises an exception."""

    def compact(self) -> None:
        """Rewrites the database to reclaim the space of removed and replaced models."""

    def backup(self, target: _Path) -> None:
        """Copies the last commit to the new or empty directory `target`, without blocking writers."""

    def merge(self, shards: Sequence[_Path | Reader]) -> int:
        """Copies every model of `shards` in one commit, and returns the number of models.

        A shard is another database with the same codebooks, given as a path or a handle.
        """

@final
class Transaction:
    """An atomic set of changes, from `Database.write`.

    Nothing is visible or durable before the commit. A database has one open transaction at a time,
    across all processes.
    """

    def put(
        self,
        key: str,
        codes: _CodesLike | Mapping[str, _CodesLike],
        positions: ArrayLike | None = None,
        *,
        attributes: _AttributeChanges | None = None,
        blobs: Mapping[str, bytes] | None = None,
    ) -> None:
        """Stores a model under `key`, replacing any model with that key.

        `codes` is a `Codes`, an array that `Codes` accepts, or a dict of those by channel name.
        `positions` is `[features, 3]`, and is not allowed with a dict. `attributes` contains text
        and numbers, and `blobs` contains bytes.
        """

    def put_many(
        self,
        keys: Sequence[str],
        codes: Sequence[_CodesLike] | NDArray[Any],
        positions: Sequence[ArrayLike] | NDArray[Any] | None = None,
    ) -> None:
        """Calls `put` for each of `keys`. `codes` and `positions` have one entry for each key."""

    def remove(self, key: str) -> bool:
        """Removes model `key` with its regions, and returns whether it existed."""

    def rename(self, key: str, new_key: str) -> None:
        """Changes a model's key to `new_key`, which must not be in use."""

    def copy(self, model: Model) -> None:
        """Copies `model`, with its regions, from any database with the same codebooks."""

    def set_attributes(self, key: str, attributes: _AttributeChanges) -> None:
        """Sets the given attributes of model `key` and keeps the others. None removes one."""

    def set_properties(self, properties: _AttributeChanges) -> None:
        """Sets the given properties of the database and keeps the others. None removes one."""

    def put_region(
        self, key: str, name: str, region: Region, *, channel: str | None = None
    ) -> None:
        """Stores `region` of model `key` as `name`, replacing any region with that name."""

    def remove_region(self, key: str, name: str) -> None:
        """Removes the region `name` of model `key`."""

    def add_channel(self, channel: Channel) -> None:
        """Adds a channel in which no model has codes yet."""

    def remove_channel(self, name: str) -> None:
        """Removes the channel `name`, with its codes and named regions."""

    def reencode(self, channel: Channel, function: Callable[[Model], _CodesLike | None]) -> None:
        """Adds or replaces `channel`, and gives each model the codes that `function(model)`
        returns.

        If `function` returns None, that model has no codes in the channel. `function` must not use
        this transaction.
        """

    def commit(self) -> None:
        """Makes the changes durable and visible, and closes the transaction."""

    def rollback(self) -> None:
        """Discards the changes and closes the transaction. In a forked child it does nothing."""

    def __contains__(self, key: str, /) -> bool:
        """Returns whether a model has `key`, including this transaction's changes."""

    def __enter__(self) -> Self:
        """Returns this transaction."""

    def __exit__(self, *exception: object) -> None:
        """Commits, or rolls back if the `with` block raised an exception."""

@final
class Mesh:
    """A triangle mesh or, without faces, a point cloud."""

    def __new__(cls, source: _MeshLike, faces: ArrayLike | None = None) -> Self:
        """Creates a mesh from vertices and `faces`, each `[n, 3]`, or from `source` alone.

        Alone, `source` is a path, a trimesh, meshio or Open3D object, a `(vertices, faces)` pair or
        an array of points. Every call that takes a mesh accepts the same.
        """

    @property
    def vertices(self) -> _Float64Array:
        """The vertices or points, `[n, 3]`. A triangle mesh omits vertices that no face uses."""

    @property
    def faces(self) -> NDArray[np.int64]:
        """Each triangle's vertex indices, `[n, 3]`. Empty for a point cloud."""

    @property
    def area(self) -> float:
        """The surface area."""

    @property
    def extents(self) -> tuple[float, float, float]:
        """The side lengths of the axis-aligned bounding box."""

    def sample(self, count: int, seed: int = 0) -> tuple[_Float64Array, _Float32Array]:
        """Returns the positions and normals of `count` points, sampled uniformly by area."""

    def render(
        self,
        views: int | ArrayLike | None = None,
        size: int = 224,
        *,
        depth: bool = False,
        up: ArrayLike | None = None,
    ) -> NDArray[Any]:
        """Returns orthographic images, `[views, size, size]`.

        `views` is 12 (the default), 42, or directions toward the eye, `[views, 3]`. `up` is +y by
        default. The images are grey on white or, with `depth`, depths from 0 to 1 on a background
        of infinity.
        """

    def spectrum(self, count: int = 300, *, max_vertices: int = 200000) -> results.Spectrum:
        """Returns the first `count` eigenpairs of the Laplace-Beltrami operator.

        A mesh with more than `max_vertices` vertices is simplified first.
        """

    def to_bytes(self) -> bytes:
        """Serializes the mesh in the compressed format that an archive stores."""

    @staticmethod
    def from_bytes(data: bytes) -> Mesh:
        """Deserializes the result of `to_bytes`."""

@final
class Whitening:
    """A projection of features onto their leading principal components."""

    def __new__(cls, features: ArrayLike, dimensions: int = 64, strength: float = 1.0) -> Self:
        """Fits `dimensions` components to `features`, which has one feature in each row.

        A `strength` of 1 equalizes the components' variances, and 0 leaves them unscaled.
        """

    def apply(self, features: ArrayLike) -> _Float32Array:
        """Projects each row of `features`."""

@final
class Codebook:
    """A trained encoder from real-valued features to sparse binary codes."""

    @staticmethod
    def train(
        features: ArrayLike, *, progress: _Progress = None, device: _Device = "cpu", **settings: Any
    ) -> Codebook:
        """Trains a codebook on `features`, which has one feature in each row.

        The `settings` are `units` (8000), `k` (3), `dimensions` (64), `whitening` (1.0), `encoder`
        ("ssb", "hssb", "fssb" or "bag"), `training` ("autoencoder" or "kmeans"), `samples`,
        `epochs`, `landmarks` and `seed`. `progress` is as for `Archive`.
        """

    def encode(self, features: ArrayLike, *, device: _Device = "cpu") -> NDArray[np.int64]:
        """Returns the bit positions of each row's code, padded with -1.

        Both devices give the same codes.
        """

    @property
    def bits(self) -> int:
        """The number of bit positions, which is the `bits` of a channel for these codes."""

    @property
    def whitening(self) -> Whitening:
        """The transform that is applied to features before encoding."""

    def to_bytes(self) -> bytes:
        """Serializes the codebook in its stored format."""

    @staticmethod
    def from_bytes(data: bytes) -> Codebook:
        """Deserializes the result of `to_bytes`."""

@final
class Descriptor:
    """A method that computes a mesh's features, and the settings of its channel in an archive."""

    def __new__(
        cls,
        name: str,
        function: Callable[[Mesh], Any] | None = None,
        *,
        weight: float = 1.0,
        parameters: dict[str, Any] | None = None,
        **settings: Any,
    ) -> Self:
        """Selects the built-in descriptor `name`, or gives that name to your own `function`.

        `function` takes a `Mesh` and returns features, `[n, length]`, or `(features, positions)`,
        or None if it cannot describe the mesh. It runs on the thread that called the archive.
        `weight` is the channel's weight in a fused score. `parameters` overrides a built-in
        descriptor's, as in `{"balls.features": 1000}`. The `settings` are those of
        `Codebook.train`.
        """

    def __getnewargs_ex__(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """Returns the arguments that recreate this descriptor, for pickling."""

    def describe(self, mesh: _MeshLike) -> tuple[_Float32Array, _Float64Array | None]:
        """Returns the features of `mesh`, one in each row, and their positions or None."""

@final
class ComparisonRenderer:
    """Renders a `Comparison` on demand. Use `Comparison.save_html` instead."""

    def render_page(self) -> str:
        """Returns a complete HTML page."""

    def render_fragment(self) -> str:
        """Returns HTML to embed in a notebook."""

@final
class Gallery:
    """Renders the thumbnails of a `Results` list on demand. Use `Results.save_html` instead."""

    def html(self, title: str | None, max_count: int) -> str:
        """Returns an HTML document with `title`, or a fragment if `title` is None.

        The second argument limits the number of rows and of columns.
        """

@final
class Archive:
    """A searchable database of model files, which describes them and trains its own codebooks.

    A query is a mesh or a file (`query`) or a stored model (`key`). `where` is a condition on
    attributes, such as "size < 50". Scores range from 0 to 1.
    """

    def __new__(
        cls,
        path: _Path,
        *,
        descriptors: Sequence[Descriptor] | None = None,
        progress: _Progress = None,
        shard: bool = False,
    ) -> Self:
        """Creates a handle to the archive at `path`. The first `index` creates the archive itself.

        `descriptors` are your own `Descriptor` functions, which cannot be stored, so pass them each
        time. `progress` is True, False, or a function of the stage, the steps done and their total;
        by default a terminal or a notebook shows one line. `shard` allows conditions on attributes
        that none of this archive's models has.
        """

    def index(
        self,
        paths: _Path | Iterable[_Path] | dict[str, _MeshLike],
        *,
        preset: str | None = None,
        descriptors: Sequence[str | Descriptor] | None = None,
        encoder: str | None = None,
        codebook: _Path | Reader | None = None,
        prune: bool = False,
        exclude: str | Iterable[str] | None = None,
        no_meshes: bool = False,
        device: _Device = "cpu",
    ) -> results.IndexReport:
        """Adds the new and changed model files under `paths`, or a dict of meshes by key.

        A new archive takes its channels from `preset` ("general", "accurate" or "nonrigid") and
        `descriptors`, or copies those of the database `codebook`. `encoder` is as for
        `Codebook.train`. `prune` removes the models of deleted files, `exclude` skips paths that
        match its glob patterns, and `no_meshes` stores no copy of the geometry. A moved file keeps
        its attributes and regions. The report lists the files that could not be used.
        """

    @overload
    def search(
        self,
        query: _MeshLike | None = None,
        k: int = 10,
        *,
        key: _Path | None = None,
        region: Region | str | None = None,
        part: Literal[True],
        scene: Literal[False] = False,
        components: Literal[False] = False,
        same_scale: bool = False,
        where: str | None = None,
        min_score: float = 0.0,
        approximate: bool = False,
    ) -> results.Results[results.PartHit]:
        """Returns up to `k` models that contain the query as a part, with its poses in each.

        `region` cuts the part from the query, or names a region of `key`. `same_scale` requires the
        part to have the same size in the model.
        """

    @overload
    def search(
        self,
        query: _MeshLike | None = None,
        k: int = 10,
        *,
        key: _Path | None = None,
        region: Region | str | None = None,
        part: Literal[False] = False,
        scene: Literal[True],
        components: Literal[False] = False,
        same_scale: bool = False,
        where: str | None = None,
        min_score: float = 0.0,
        approximate: bool = False,
    ) -> results.Results[results.PartHit]:
        """Returns up to `k` models that appear in the query, a scan, with each occurrence's pose.

        `region` crops the scan. `same_scale` requires the models to have the same size in it.
        """

    @overload
    def search(
        self,
        query: _MeshLike | None = None,
        k: int = 10,
        *,
        key: _Path | None = None,
        region: None = None,
        part: Literal[False] = False,
        scene: Literal[False] = False,
        components: Literal[False] = False,
        where: str | None = None,
        min_score: float = 0.0,
        rerank: bool = False,
        approximate: bool = False,
    ) -> results.Results[results.Match]:
        """Returns the `k` models most similar to the whole query, best first.

        `rerank` reorders the hits by diffusion over their mutual similarities.
        """

    @overload
    def search(
        self,
        query: _MeshLike | None = None,
        k: int = 10,
        *,
        key: _Path | None = None,
        region: Region | str,
        part: Literal[False] = False,
        scene: Literal[False] = False,
        components: Literal[False] = False,
        where: str | None = None,
        min_score: float = 0.0,
        approximate: bool = False,
    ) -> results.Results[results.BallHit]:
        """Returns the ball most similar to `region` of the query in each of up to `k` models."""

    @overload
    def search(
        self,
        query: _MeshLike | None = None,
        k: int = 10,
        *,
        key: _Path | None = None,
        region: Region | str | None = None,
        part: Literal[False] = False,
        scene: Literal[False] = False,
        components: Literal[True],
        where: str | None = None,
        min_score: float = 0.0,
        rerank: bool = False,
        approximate: bool = False,
    ) -> results.Results[results.ComponentHit]:
        """Returns the `k` most similar components, in the assemblies that `where` admits."""

    def list_components(self, key: _Path) -> results.BillOfMaterials:
        """Returns the distinct parts of the assembly `key`. A single part has no rows."""

    def search_regions(
        self,
        query: _MeshLike | None = None,
        k: int = 10,
        *,
        key: _Path | None = None,
        region: Region | str | None = None,
        where: str | None = None,
        min_score: float = 0.0,
    ) -> results.Results[results.RegionHit]:
        """Returns the `k` named regions most similar to the query, or to its `region`."""

    def describe(
        self,
        query: _MeshLike | None = None,
        *,
        key: _Path | None = None,
        region: Region | str | None = None,
    ) -> list[Sum]:
        """Returns the query as one sum for each channel, for any database with these codebooks."""

    def clusters(self, *, where: str | None = None) -> results.Results[list[results.ClusterMember]]:
        """Returns the families of similar models, the largest first.

        Each starts with its most typical model. A model that resembles no other is left out.
        """

    def compare(self, a: _MeshLike, b: _MeshLike) -> results.Comparison:
        """`shapedb.compare`, where `a` and `b` can also be the keys of stored models."""

    def duplicates(
        self, *, tolerance: float = 0.0, where: str | None = None
    ) -> results.Results[list[results.DuplicateEntry]]:
        """Returns the groups of identical, rotated, scaled or mirrored copies of a shape.

        Each member is described relative to the first member of its group. A group also takes the
        near copies that deviate from that one by at most `tolerance`.
        """

    def evaluate(
        self, classes: _Path | dict[str, str], *, rerank: bool = False, device: _Device = "cpu"
    ) -> results.Evaluation:
        """Measures retrieval accuracy against a `.cla` file, a table, or a dict from model to
        class.
        """

    def retrain(
        self,
        *,
        preset: str | None = None,
        descriptors: Sequence[str | Descriptor] | None = None,
        encoder: str | None = None,
        device: _Device = "cpu",
    ) -> results.RetrainReport:
        """Trains new codebooks and encodes every model again, in one commit.

        `descriptors` and the handle's own are added as channels, and `preset` replaces the others.
        """

    def upgrade(self) -> results.UpgradeReport:
        """Adds to each model the search data that it lacks because an earlier release indexed it.

        Attributes, regions and codes are kept. An interrupted call resumes when it is repeated.
        """

    def count_outdated_models(self) -> int:
        """Returns the number of models to which `upgrade` would add data."""

    def put_region(self, key: _Path, name: str, region: Region) -> int:
        """Stores `region` of model `key` as `name`, and returns the number of features in it."""

    def import_attributes(self, table: _Path) -> results.AttributeReport:
        """Sets attributes from the CSV file `table`, in which one column names the models."""

    def remove(self, keys: _Path | Iterable[_Path]) -> tuple[int, list[str]]:
        """Removes models by key, path or directory.

        Returns the number of removed models, and the entries of `keys` that match none.
        """

    def relocate(self, old_directory: _Path, new_directory: _Path) -> results.RelocateReport:
        """Changes the keys under `old_directory` to the same relative paths under `new_directory`.

        The models keep their attributes and regions. No file is moved.
        """

    def merge(self, shards: Sequence[_Path | Reader], *, keys: Sequence[str] | None = None) -> int:
        """Copies the models of `shards`, all or only `keys`, and returns the number copied.

        The archive is created if necessary. An existing model keeps its attributes and regions.
        """

    @staticmethod
    def _check_condition(shards: Sequence[_Path | Reader], condition: str) -> None:
        """Raises `InvalidError` if `condition` names an attribute that no model of `shards` has."""

    @staticmethod
    def _key_to_path(key: str) -> Path:
        """Returns the path of the file that `key` names."""

    @staticmethod
    def _has_file(key: str) -> bool:
        """Returns whether the file that `key` names exists. It may be a member of a ZIP file."""

    def __getnewargs_ex__(self) -> tuple[tuple[Path], dict[str, Any]]:
        """Returns the arguments that reopen this archive, for pickling."""

    @property
    def database(self) -> Database:
        """The underlying database, for listing, attributes, regions and maintenance."""

    @property
    def path(self) -> Path:
        """The archive's directory."""

    def close(self) -> None:
        """Releases the files. Later reads and writes raise `ClosedError`."""

    def __enter__(self) -> Self:
        """Returns this handle, which the end of the `with` block closes."""

    def __exit__(self, *_exception: object) -> None:
        """Closes the handle."""

    def __len__(self) -> int:
        """Returns the number of models, which is 0 before the archive is created."""

    def __contains__(self, key: _Path, /) -> bool:
        """Returns whether a model has this key or path."""

    def __getitem__(self, key: _Path, /) -> Model:
        """Returns the model with this key or path, or raises `NotFoundError`."""

    def __iter__(self) -> Iterator[str]:
        """Iterates over the sorted keys."""
