"""Indexing and searching on a Dask cluster. Every machine must see the same paths."""

from __future__ import annotations

import json
import math
import os
import uuid
import warnings
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ._native import Archive, Descriptor, Mesh, model_files
from .errors import (
    CodebookMismatchError,
    InvalidError,
    NoDatabaseError,
    NotFoundError,
    OutdatedArchiveWarning,
)
from .results import ComponentHit, Failure, IndexReport, Match, PartHit, ResultList, rank_key

if TYPE_CHECKING:
    from distributed import Client

    from ._native import _MeshLike, _Path

# The size of the training sample, which is that of a single archive.
_TRAINING_FILE_COUNT = 512
# Several shards for each worker balance the load.
_SHARDS_PER_WORKER = 4
# A task is retried, because a worker that timed out may still hold its shard's lock.
_MAX_RETRIES = 3
# The property that identifies a merged archive, wherever it is moved to.
_MERGE_ID = "archive.merge_id"
# The property to which pruning appends the CRC-32 of each key, as 8 hexadecimal digits.
_PRUNED_KEYS = "archive.pruned_keys"


class Shards(NamedTuple):
    """The shards that contain models, and the files that could not be used."""

    paths: list[Path]
    failed: list[Failure]


class _ShardResponse(NamedTuple):
    """The result of one shard's search. `outdated_count` counts the models to upgrade."""

    hits: list[Match | PartHit | ComponentHit]
    unplaced_reason: str | None
    outdated_count: int


class _FileRecord(NamedTuple):
    """What identifies a model's file. `file_id` is None on a system without inode numbers."""

    file_id: str | None
    content_hash: str | None


def index(
    client: Client,
    output_directory: _Path,
    paths: _Path | Iterable[_Path],
    *,
    merge_into: _Path | None = None,
    shards: int | None = None,
    files_per_shard: int = 2000,
    codebook: _Path | None = None,
    descriptors: Sequence[str | Descriptor] | None = None,
    preset: str | None = None,
    encoder: str | None = None,
    exclude: str | Iterable[str] | None = None,
    no_meshes: bool = False,
) -> Shards:
    """Indexes model files into shards under `output_directory`, which all share one codebook.

    The codebook is that of `codebook`, or of `merge_into` if it exists, or else is trained on a
    sample. A file always goes to the same shard, so running this again does only what is left.
    `exclude` skips what matches its glob patterns, as in `Archive.index`.

    `merge_into` also copies the shards' models into one archive. Its attributes and regions are
    kept, also for files that have moved, and models that were removed from it stay removed.
    """
    output_directory = Path(output_directory).absolute()
    files, failures = model_files(paths, exclude=exclude)
    if not files:
        raise InvalidError(f"invalid paths: no model file was found in {paths!r}")
    worker_count = len(client.scheduler_info(n_workers=-1)["workers"])
    requested_count = shards or max(
        _SHARDS_PER_WORKER * worker_count, math.ceil(len(files) / files_per_shard)
    )
    shard_count = _choose_shard_count(output_directory, requested_count)
    custom_descriptors = [
        descriptor for descriptor in descriptors or () if isinstance(descriptor, Descriptor)
    ]

    if codebook is None and merge_into is not None and len(Archive(merge_into)):
        codebook = merge_into
    if codebook is None:
        codebook = output_directory / "codebook"
        # With an empty sample, the task only checks the settings against the existing codebook.
        sample = (
            [] if len(Archive(codebook)) else files[:: max(1, len(files) // _TRAINING_FILE_COUNT)]
        )
        training_options = {"preset": preset, "descriptors": descriptors, "encoder": encoder}
        _submit_indexing(client, codebook, sample, custom_descriptors, training_options).result()

    shard_options = {"codebook": Path(codebook).absolute(), "no_meshes": no_meshes}
    files_by_shard = _assign_shards(files, output_directory, shard_count)
    futures = [
        _submit_indexing(client, path, shard_files, custom_descriptors, shard_options)
        for path, shard_files in files_by_shard.items()
    ]
    for future in futures:
        failures += future.result().failed
    shard_paths = sorted(output_directory.glob("shard-*"))
    if merge_into is not None:
        merged = Archive(merge_into, descriptors=custom_descriptors, progress=False)
        _merge_shards(merged, shard_paths, files, output_directory)
    return Shards(shard_paths, sorted(failures))


def search(
    client: Client,
    shards: Sequence[_Path],
    query: _MeshLike | None = None,
    k: int = 10,
    *,
    key: _Path | None = None,
    descriptors: Sequence[Descriptor] | None = None,
    **options: Any,
) -> ResultList[Match | PartHit | ComponentHit]:
    """`Archive.search` over all shards. Whole-model hits and scores are those of one archive."""
    if options.get("rerank"):
        raise InvalidError("invalid rerank: rerank=True needs a single archive; merge the shards")
    if (query is None) == (key is None):
        raise InvalidError("invalid query: give either a query or a key")
    paths = [Path(shard).absolute() for shard in shards]
    if len({_read_codebooks(path) for path in paths}) > 1:
        raise CodebookMismatchError("the shards have different codebooks, so their scores differ")
    if options.get("where") is not None:
        Archive._check_condition(paths, options["where"])
    shard_query: Mesh | Path
    if isinstance(query, (str, os.PathLike)):
        # Only a file can be byte-identical to a model.
        shard_query = Path(query).absolute()
    else:
        shard_query = Mesh(query) if query is not None else _read_stored_mesh(paths, key or "")
    futures = [
        client.submit(_search_shard, path, shard_query, k, descriptors, options, pure=False)
        for path in paths
    ]
    responses = [future.result() for future in futures]
    if outdated_count := sum(response.outdated_count for response in responses):
        message = (
            f"{outdated_count} models lack the index for this search; "
            "`shapedb upgrade` on each shard makes it faster and more accurate"
        )
        warnings.warn(message, OutdatedArchiveWarning, stacklevel=2)
    return _merge_results(responses, k)


def _merge_results(
    responses: list[_ShardResponse], k: int
) -> ResultList[Match | PartHit | ComponentHit]:
    hits = [hit for response in responses for hit in response.hits]
    merged = ResultList(sorted(hits, key=rank_key)[:k])
    reasons = {response.unplaced_reason for response in responses}
    # A shard without a reason has placed the query.
    if reasons and None not in reasons:
        merged.unplaced_reason = "too-plain" if "too-plain" in reasons else "absent"
    return merged


def _merge_shards(
    merged: Archive, shards: list[Path], files: list[Path], output_directory: Path
) -> None:
    """Merges the models that `merged` never had, and those of `files` that it still has.

    A ledger in `output_directory` lists the keys that were merged before, with their file IDs, so
    a listed key that `merged` lacks was removed from it, unless it was pruned or has moved.
    """
    merged_records = _read_file_records(merged) if len(merged) else {}
    scanned_files = set(files)
    scanned_records: dict[str, _FileRecord] = {}
    unscanned_keys: list[str] = []
    for shard in shards:
        for key, record in _read_file_records(Archive(shard)).items():
            if Archive._key_to_path(key) in scanned_files:
                scanned_records[key] = record
            elif key not in merged_records and Archive._has_file(key):
                unscanned_keys.append(key)

    ledger = _read_ledger(merged, output_directory)
    pruned_keys = _find_pruned_keys(merged, ledger.keys() - merged_records.keys())
    unpruned = {key: file_id for key, file_id in ledger.items() if key not in pruned_keys}
    removed = _find_removed_files(unpruned, merged_records, scanned_records)
    current_keys = scanned_records.keys() - removed.keys()
    # Merging by key would give these the user data of another file, or none. `index` decides.
    deferred_keys = (
        pruned_keys
        | _find_displaced_keys(merged_records, scanned_records)
        | _find_move_destinations(merged_records, scanned_records)
    )
    new_keys = [key for key in unscanned_keys if key not in ledger and key not in removed]
    merged.merge(shards, keys=[*(current_keys - deferred_keys), *new_keys])
    if merged_records or ledger:
        # This follows the moves, and indexes the deferred files that turn out to be new.
        merged.index([Archive._key_to_path(key) for key in current_keys])
    merged_ids = {key: record.file_id for key, record in _read_file_records(merged).items()}
    _write_ledger(merged, output_directory, removed | merged_ids)


def _read_file_records(archive: Archive) -> dict[str, _FileRecord]:
    snapshot = archive.database.snapshot()
    records = {}
    for key in snapshot:
        attributes = snapshot[key].attributes
        content_hash = str(attributes.get("hash", "")) or None
        # Inode numbers are reused. The birth time rules that out, or else the content does.
        qualifier = attributes.get("_birth_time", content_hash)
        file_id = f"{attributes['_inode']}:{qualifier}" if "_inode" in attributes else None
        records[key] = _FileRecord(file_id, content_hash)
    return records


def _find_pruned_keys(merged: Archive, keys: set[str]) -> set[str]:
    digits = str(merged.database.properties.get(_PRUNED_KEYS, "")) if keys else ""
    checksums = {int(digits[start : start + 8], 16) for start in range(0, len(digits), 8)}
    return {key for key in keys if zlib.crc32(key.encode()) in checksums}


def _find_removed_files(
    ledger: dict[str, str | None],
    merged_records: dict[str, _FileRecord],
    scanned_records: dict[str, _FileRecord],
) -> dict[str, str | None]:
    """Returns the current key and file ID of each existing file whose model was removed."""
    merged_ids = {record.file_id for record in merged_records.values() if record.file_id}
    key_by_id = {record.file_id: key for key, record in scanned_records.items() if record.file_id}
    removed = {}
    for old_key, file_id in ledger.items():
        if old_key in merged_records or file_id in merged_ids:
            continue
        key = key_by_id.get(file_id or "", old_key)
        record = scanned_records.get(key, _FileRecord(file_id, None))
        is_merged = key in merged_records or record.file_id in merged_ids
        # A key whose file is gone is forgotten, so that a file that comes to that path is merged.
        if not is_merged and Archive._has_file(key):
            removed[key] = record.file_id
    return removed


def _find_displaced_keys(
    merged_records: dict[str, _FileRecord], scanned_records: dict[str, _FileRecord]
) -> set[str]:
    """Returns the keys whose old file is now at another key, or whose new file was at another."""
    merged_values = {value for record in merged_records.values() for value in record if value}
    scanned_values = {value for record in scanned_records.values() for value in record if value}
    return {
        key
        for key in merged_records.keys() & scanned_records.keys()
        for old, new in zip(merged_records[key], scanned_records[key], strict=True)
        if old != new and (old in scanned_values or new in merged_values)
    }


def _find_move_destinations(
    merged_records: dict[str, _FileRecord], scanned_records: dict[str, _FileRecord]
) -> set[str]:
    """Returns the new keys whose content is no longer at the key under which it was merged."""
    new_hashes = {
        key: record.content_hash
        for key, record in scanned_records.items()
        if key not in merged_records and record.content_hash
    }
    candidate_hashes = set(new_hashes.values())
    moved_hashes = {
        record.content_hash
        for key, record in merged_records.items()
        if record.content_hash in candidate_hashes
        and (
            scanned_records.get(key, record).content_hash != record.content_hash
            or not Archive._has_file(key)
        )
    }
    return {key for key, content_hash in new_hashes.items() if content_hash in moved_hashes}


def _read_ledger(merged: Archive, output_directory: Path) -> dict[str, str | None]:
    try:
        snapshot = merged.database.snapshot()
        path = output_directory / f"merged-{snapshot.properties.get(_MERGE_ID)}.json"
        ledger = json.loads(path.read_text(encoding="utf-8"))
    except (NoDatabaseError, FileNotFoundError):
        return {}
    # An archive that was restored from an older backup never had some of the keys.
    return dict(ledger["file_ids"]) if snapshot.generation >= ledger["generation"] else {}


def _write_ledger(merged: Archive, output_directory: Path, file_ids: dict[str, str | None]) -> None:
    database = merged.database
    merge_id = database.properties.get(_MERGE_ID) or uuid.uuid4().hex
    path = output_directory / f"merged-{merge_id}.json"
    temporary_path = path.with_suffix(".partial")
    ledger = {"generation": database.generation, "file_ids": file_ids}
    temporary_path.write_text(json.dumps(ledger), encoding="utf-8")
    temporary_path.replace(path)
    with database.write() as transaction:
        transaction.set_properties({_MERGE_ID: merge_id, _PRUNED_KEYS: ""})


def _choose_shard_count(output_directory: Path, requested_count: int) -> int:
    """Returns an earlier run's count if there is one, so that no file is in two shards."""
    existing_shard = next(output_directory.glob("shard-*-of-*"), None)
    return int(existing_shard.name.rpartition("-")[2]) if existing_shard else requested_count


def _assign_shards(
    files: list[Path], output_directory: Path, shard_count: int
) -> dict[Path, list[Path]]:
    """Groups `files` by the path of their shard, which a hash of the file's path selects."""
    files_by_shard: dict[Path, list[Path]] = {}
    for file in files:
        shard_index = zlib.crc32(os.fsencode(file)) % shard_count
        shard_path = output_directory / f"shard-{shard_index:05}-of-{shard_count}"
        files_by_shard.setdefault(shard_path, []).append(file)
    return files_by_shard


def _submit_indexing(
    client: Client,
    path: Path,
    files: list[Path],
    descriptors: list[Descriptor],
    options: dict[str, Any],
) -> Any:
    """Returns the future of a task that indexes `files` into the archive at `path`."""
    return client.submit(
        _index_shard, path, files, descriptors, options, retries=_MAX_RETRIES, pure=False
    )


def _read_codebooks(shard: Path) -> tuple[bytes, ...]:
    return tuple(channel.codebook for channel in Archive(shard).database.channels)


def _read_stored_mesh(shards: list[Path], key: _Path) -> Mesh:
    for archive in map(Archive, shards):
        if key in archive:
            return archive[key].mesh()
    raise NotFoundError(f"no model named {os.fspath(key)!r}")


def _index_shard(
    path: Path, files: list[Path], descriptors: list[Descriptor], options: dict[str, Any]
) -> IndexReport:
    return Archive(path, descriptors=descriptors, progress=False).index(files, **options)


def _search_shard(
    path: Path,
    query: Mesh | Path,
    k: int,
    descriptors: Sequence[Descriptor] | None,
    options: dict[str, Any],
) -> _ShardResponse:
    archive = Archive(path, descriptors=descriptors, progress=False, shard=True)
    results = archive.search(query, k, **options)
    has_placements = options.get("part") or options.get("scene")
    outdated_count = archive.count_outdated_models() if has_placements else 0
    return _ShardResponse(list(results), results.unplaced_reason, outdated_count)
