"""Encoding, training and batch search in PyTorch, from host memory to host memory."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from numpy.typing import NDArray

Features = NDArray[np.float32]
TRAINING_BATCH_SIZE = 8192


@dataclass(frozen=True)
class Settings:
    """The choices that the benchmark tries, keeping the fastest."""

    chunk_rows: int
    selection: str
    staging: str


def select_top_k(scores: torch.Tensor, k: int, selection: str) -> tuple[torch.Tensor, torch.Tensor]:
    """Returns the values and indices of each row's `k` largest scores. It may modify `scores`."""
    if selection == "topk":
        return scores.topk(k, dim=1)
    values = []
    indices = []
    for rank in range(k):
        value, index = scores.max(dim=1, keepdim=True)
        values.append(value)
        indices.append(index)
        if rank + 1 < k:
            scores.scatter_(1, index, -torch.inf)
    return torch.cat(values, dim=1), torch.cat(indices, dim=1)


@cache
def get_copy_stream() -> torch.cuda.Stream:
    """Returns one stream for all uploads, since PyTorch caches device memory for each stream."""
    return torch.cuda.Stream()


def upload_chunks(rows: Features, settings: Settings) -> Iterator[torch.Tensor]:
    """Yields `rows` on the GPU. Pinned staging overlaps each copy with the previous chunk's work."""
    copy_stream = get_copy_stream()
    for chunk in torch.from_numpy(rows).split(settings.chunk_rows):
        if settings.staging == "pinned":
            chunk = torch.empty(chunk.shape, dtype=torch.float16, pin_memory=True).copy_(chunk)
        with torch.cuda.stream(copy_stream):
            uploaded = chunk.to("cuda", non_blocking=True)
        torch.cuda.current_stream().wait_stream(copy_stream)
        uploaded.record_stream(torch.cuda.current_stream())
        yield uploaded.half()


def download_chunks(chunks: list[torch.Tensor], settings: Settings) -> NDArray[np.int64]:
    """Returns the concatenation of `chunks` in host memory."""
    rows = torch.cat(chunks)
    is_pinned = settings.staging == "pinned"
    return torch.empty(rows.shape, dtype=rows.dtype, pin_memory=is_pinned).copy_(rows).numpy()


class Encoder:
    """Whitening and the top 3 of the units. It omits AQBC, which only favours it."""

    def __init__(self, dimensions: int, unit_count: int) -> None:
        self.mean = torch.randn(dimensions, device="cuda").half()
        self.whitening = torch.randn(dimensions, dimensions, device="cuda").half() / 8
        self.units = torch.randn(unit_count, dimensions, device="cuda").half() / 8

    def encode(self, features: Features, settings: Settings) -> NDArray[np.int64]:
        codes = [
            select_top_k((chunk - self.mean) @ self.whitening @ self.units.T, 3, settings.selection)
            for chunk in upload_chunks(features, settings)
        ]
        return download_chunks([indices for _, indices in codes], settings)


def whiten(features: torch.Tensor) -> torch.Tensor:
    sample = features[:65536]
    variances, axes = torch.linalg.eigh(sample.T.cov())
    return (features - sample.mean(dim=0)) @ (axes / (variances + 1e-6 * variances[-1]).sqrt())


def train_autoencoder(
    features: Features, unit_count: int, epochs: int, selection: str
) -> NDArray[np.float32]:
    """shapedb's training loop, with the assignment in half precision."""
    normalize = torch.nn.functional.normalize
    samples = torch.from_numpy(features).cuda()
    samples = normalize(whiten(samples[torch.randperm(len(samples), device="cuda")]))
    half_samples = samples.half()
    noise_scale = 0.1 / samples.shape[1] ** 0.5
    units = normalize(samples[:unit_count] + noise_scale * torch.randn_like(samples[:unit_count]))
    accumulators = torch.zeros(unit_count, 1, device="cuda")
    for epoch in range(1, epochs + 1):
        errors = []
        previous_accumulators = accumulators.clone()
        batches = (rows.split(TRAINING_BATCH_SIZE) for rows in (samples, half_samples))
        for batch, half_batch in zip(*batches, strict=True):
            values, indices = select_top_k(half_batch @ units.half().T, 3, selection)
            active = units[indices]
            activations = values.float().relu()[:, :, None]
            decoded = (activations * active).sum(dim=1)
            residuals = batch - (decoded * batch).sum() / decoded.square().sum() * decoded
            errors.append(residuals.square().sum(dim=1))
            overlaps = (active * residuals[:, None]).sum(dim=2, keepdim=True)
            terms = torch.addcmul(activations * residuals[:, None], overlaps, batch[:, None])
            descent = torch.zeros_like(units).index_add_(0, indices.flatten(), terms.flatten(0, 1))
            descent -= (descent * units).sum(dim=1, keepdim=True) * units
            accumulators += descent.square().sum(dim=1, keepdim=True)
            units = normalize(
                torch.addcmul(units, descent, (accumulators + 1e-3).rsqrt(), value=0.2)
            )
        if epoch < epochs:
            is_dead = accumulators == previous_accumulators
            pairs = torch.randint(len(samples), (unit_count, 2), device="cuda")
            worse = pairs.gather(1, torch.cat(errors)[pairs].argmax(dim=1, keepdim=True))[:, 0]
            restarted = normalize(samples[worse] + noise_scale * torch.randn_like(units))
            units = torch.where(is_dead, restarted, units)
            accumulators.masked_fill_(is_dead, 0)
    return units.cpu().numpy()


class DenseIndex:
    """Unit vectors that stay on the GPU in half precision, so its results are approximate."""

    def __init__(self, bit_counts: NDArray[np.int16]) -> None:
        counts = torch.from_numpy(bit_counts).cuda().float()
        self.rows = (counts / counts.sum(dim=1, keepdim=True)).sqrt().half()

    def search(self, queries: Features, k: int, settings: Settings) -> NDArray[np.int64]:
        hits = [
            select_top_k(chunk @ self.rows.T, k, settings.selection)[1]
            for chunk in upload_chunks(queries, settings)
        ]
        return download_chunks(hits, settings)
