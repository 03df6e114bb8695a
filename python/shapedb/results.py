"""The results of searches and other operations: named tuples, and a list that renders as HTML."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeVar

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from ._native import Ball, ComparisonRenderer, Gallery, Mesh, Region

T = TypeVar("T")
# The maximum number of rows, and of models per row, in a notebook; it keeps the output small.
_MAX_NOTEBOOK_ITEMS = 30


class ResultList(list[T]):
    """The hits of one archive or of several shards."""

    unplaced_reason: Literal["absent", "too-plain"] | None = None
    """Why a part or scene search placed nothing: no model matches the query's surface, or the query
    has too little shape to identify one. Otherwise None."""


class Results(ResultList[T]):
    """An archive's hits or groups. A notebook shows their thumbnails."""

    def __init__(self, items: Iterable[T], gallery: Gallery) -> None:
        super().__init__(items)
        self._gallery = gallery

    def save_html(self, path: str | PathLike[str], title: str = "shapedb") -> None:
        """Writes a self-contained HTML page with a thumbnail of each model in the list."""
        Path(path).write_text(self._gallery.html(title, sys.maxsize), encoding="utf-8")

    def _repr_html_(self) -> str:
        return self._gallery.html(None, _MAX_NOTEBOOK_ITEMS)

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


class Hit(NamedTuple):
    """A model, and its score from 0 to 1."""

    key: str
    score: float


class HitTable(NamedTuple):
    """The hits of many queries, one row each."""

    keys: NDArray[np.object_]
    scores: NDArray[np.float64]


class _ModelResult:
    """Adds attributes to a named tuple. As with `os.stat_result`, they take no part in unpacking,
    indexing or comparison."""

    is_missing: bool = False
    """Whether the model's file no longer exists."""
    attributes: Mapping[str, str | float] = MappingProxyType({})
    """The attributes that the user gave the model."""
    dimensions: tuple[float, float, float] | None = None
    """Its length, width and height: the sides of a tight box in any pose, in descending order."""
    volume: float | None = None
    """The volume that it encloses; None for an open surface or a point cloud."""
    modified: str | None = None
    """When its file was last modified before it was indexed, in RFC 3339 format."""
    description: str | None = None
    """For a verified copy or near copy, the relation in words: "same shape, x25.4: inches?"."""

    def _asdict(self) -> dict[str, Any]:
        fields: dict[str, Any] = super()._asdict()  # type: ignore[misc]
        return fields | vars(self)

    def _replace(self, /, **changes: Any) -> Any:
        attributes = {name: changes.pop(name, value) for name, value in vars(self).items()}
        result = super()._replace(**changes)  # type: ignore[misc]
        vars(result).update(attributes)
        return result

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, value in self._asdict().items())
        return f"{type(self).__name__}({fields})"


class _MatchFields(NamedTuple):
    key: str
    score: float
    size_ratio: float | None


class Match(_ModelResult, _MatchFields):
    """A model of an archive. `size_ratio` is its size over the query's."""

    relation: str | None = None
    """For a verified copy of the query: "identical", "same-shape", "scaled", "mirrored" or
    "near-copy"."""
    max_deviation: float | None = None
    """For a verified copy: its largest distance from the aligned query, in its own coordinates."""


class _RegionHitFields(NamedTuple):
    key: str
    region: str
    score: float


class RegionHit(_ModelResult, _RegionHitFields):
    """A model's named region."""


class _BallHitFields(NamedTuple):
    key: str
    region: Ball
    score: float


class BallHit(_ModelResult, _BallHitFields):
    """The ball of a model that is most similar to the query."""


class Instance(NamedTuple):
    """One occurrence of a part in a model, or of a model in a scene.

    `transform` is the 4 x 4 matrix from the query's coordinates to the model's. `coverage` is the
    fraction of the compared surface that matches, `max_deviation` its largest distance, and
    `region` a ball around it, both in the model's coordinates. `component` is the path of names of
    an assembly's component. In a scene search, `scan_region` is the ball in the scan's coordinates.
    """

    transform: NDArray[np.float64]
    scale: float
    mirrored: bool
    coverage: float
    max_deviation: float
    region: Ball
    component: str | None
    scan_region: Ball | None


class _PartHitFields(NamedTuple):
    key: str
    score: float
    placed: bool
    transform: NDArray[np.float64] | None = None
    scale: float | None = None
    mirrored: bool | None = None
    coverage: float | None = None
    region: Ball | None = None


class PartHit(_ModelResult, _PartHitFields):
    """A hit of part or scene search. `placed` tells whether the query was located on the model.

    If it was, the later fields are those of the first of `instances`. If it was not, `region` is
    the model's most similar region, and the others are None.
    """

    max_deviation: float | None = None
    """The largest distance between the matching surfaces, in the model's coordinates."""
    instances: Sequence[Instance] = ()
    """Each distinct occurrence, best first."""


class _ComponentHitFields(NamedTuple):
    key: str
    score: float
    component: str
    instance_count: int
    size_ratio: float | None
    relation: str | None
    max_deviation: float | None


class ComponentHit(_ModelResult, _ComponentHitFields):
    """A component that resembles the query, in the assembly `key`.

    `component` is the path of names of its first instance. The last three fields are as in `Match`.
    """


class ComponentRow(NamedTuple):
    """A distinct part of an assembly. `matching_files` are the keys of the files that are this part."""

    component: str
    instance_count: int
    size: float
    area: float
    matching_files: list[str]


class BillOfMaterials(NamedTuple):
    """The result of `Archive.list_components`. `missing_parts` names the parts that were not read."""

    rows: list[ComponentRow]
    missing_parts: list[str]


class SceneInstance(NamedTuple):
    """One placement of a mesh. `transform` is the 4 x 4 matrix to the scene's coordinates."""

    name_path: str
    mesh_index: int
    transform: NDArray[np.float64]


class Scene(NamedTuple):
    """The result of `read_scene`. `missing_parts` names the parts that could not be read."""

    meshes: list[Mesh]
    instances: list[SceneInstance]
    missing_parts: list[str]


def rank_key(hit: Match | PartHit | ComponentHit) -> tuple[float, bool, float, str]:
    """Returns the sort key that merges the hits of several archives, the closest copies first."""
    if isinstance(hit, PartHit) or hit.max_deviation is None:
        return -hit.score, True, 0.0, hit.key
    deviation = hit.max_deviation / (hit.size_ratio or 1.0)
    return -hit.score, hit.relation != "identical", deviation, hit.key


class FeatureHit(NamedTuple):
    """A model that shares codes with a query. `matches` pairs query features with its features."""

    key: str
    score: float
    matches: NDArray[np.uint32]


class _DuplicateEntryFields(NamedTuple):
    key: str
    relation: str
    scale: float


class DuplicateEntry(_ModelResult, _DuplicateEntryFields):
    """A copy: "identical", "same-shape", "scaled", "mirrored" or "near-copy", and its size over
    the first's."""

    max_deviation: float = 0.0
    """Its largest distance from the aligned first member, in its own coordinates."""


class ClusterMember(_ModelResult, Hit):
    """A model of a cluster, and its similarity to the cluster's first model."""


class DeviationMap(NamedTuple):
    """A compared surface in B's coordinates, subdivided where it differs from the other.

    `deviations` has a value for each of `faces`, or for each vertex of a point cloud: 0 where the
    other model has this surface, and otherwise the distance from that model.
    """

    vertices: NDArray[np.float64]
    faces: NDArray[np.uint32]
    deviations: NDArray[np.float32]


class _ComparisonFields(NamedTuple):
    relation: str
    description: str
    transform: NDArray[np.float64] | None = None
    scale: float | None = None
    mirrored: bool | None = None
    max_deviation: float | None = None
    rms_deviation: float | None = None
    added_area: float | None = None
    removed_area: float | None = None
    shared_fraction: float | None = None
    surfaces: tuple[DeviationMap, DeviationMap] | None = None


class Comparison(_ComparisonFields):
    """What a model B is to a model A. A notebook shows their differences in colour.

    `transform` maps A's coordinates to B's, and lengths and areas are in B's. `added_area` is the
    surface of B that A lacks. The fields after `description` are None if `relation` is "unrelated".
    """

    _renderer: ComparisonRenderer

    def save_html(self, path: str | PathLike[str]) -> None:
        """Writes a self-contained HTML page that shows the differences in colour."""
        Path(path).write_text(self._renderer.render_page(), encoding="utf-8")

    def _repr_html_(self) -> str | None:
        return self._renderer.render_fragment() if hasattr(self, "_renderer") else None

    def __repr__(self) -> str:
        fields = zip(self._fields, self, strict=True)
        shown = (f"{name}={value!r}" for name, value in fields if name != "surfaces")
        return f"Comparison({', '.join(shown)})"

    def __reduce__(self) -> tuple[Any, ...]:
        return Comparison, tuple(self)


class NamedRegion(NamedTuple):
    """A stored region. A stale one lost its features when its model was replaced."""

    name: str
    region: Region
    channel: str
    stale: bool


class Failure(NamedTuple):
    """An input that could not be used, and the reason."""

    key: str
    cause: str


class IndexReport(NamedTuple):
    """The result of `Archive.index`.

    `skipped` counts other files by type, and `partial` lists models that some channel cannot
    describe and incomplete assemblies. `offline` lists empty or unreadable directories and dangling
    links, whose models are not pruned. `kept` lists the models without a file that remain because
    of their attributes or regions.
    """

    added: int
    updated: int
    unchanged: int
    moved: int
    removed: int
    skipped: dict[str, int]
    failed: list[Failure]
    partial: list[Failure]
    trained_on: int | None
    retrained: bool
    not_retrained: str | None
    offline: list[Failure]
    kept: list[Failure]


class RelocateReport(NamedTuple):
    """The result of `Archive.relocate`. `failed` lists the models that keep their old keys."""

    relocated: int
    failed: list[Failure]


class RetrainReport(NamedTuple):
    """The result of `Archive.retrain`."""

    models: int
    partial: list[Failure]


class UpgradeReport(NamedTuple):
    """The result of `Archive.upgrade`. `failed` lists the models that still lack data."""

    upgraded: int
    unchanged: int
    failed: list[Failure]


class AttributeReport(NamedTuple):
    """The result of `Archive.import_attributes`."""

    models: int
    columns: list[str]
    unmatched: list[str]


class RetrievalMetrics(NamedTuple):
    """Retrieval metrics from 0 to 1. `precision` is at recall 0.05, 0.10, ..., 1."""

    queries: int
    nearest_neighbour: float
    first_tier: float
    second_tier: float
    e_measure: float
    dcg: float
    map: float
    precision: list[float]


class Evaluation(NamedTuple):
    """The result of `Archive.evaluate`. `unmatched` names labels without a stored model."""

    overall: RetrievalMetrics
    by_class: dict[str, RetrievalMetrics]
    unmatched: list[str]
    unlabelled: int


class DatabaseStats(NamedTuple):
    """Totals over a database."""

    models: int
    features: int
    regions: int
    segments: int
    bytes: dict[str, int]


class VerifyReport(NamedTuple):
    """The result of `Database.verify`. `faults` has one error message for each damaged file."""

    sound: bool
    models: int
    bytes: int
    faults: list[str]


class RepairReport(NamedTuple):
    """The result of `Database.repair`. `originals` is the directory with the damaged files."""

    faults: list[str]
    saved: int
    lost: list[str]
    notes: list[str]
    originals: Path | None


class Spectrum(NamedTuple):
    """Eigenvalues, and an eigenfunction in each column, orthonormal when weighted by `areas`."""

    values: NDArray[np.float64]
    functions: NDArray[np.float64]
    positions: NDArray[np.float64]
    areas: NDArray[np.float64]
