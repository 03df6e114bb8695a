"""Fuses the `accurate` preset with a channel of DINOv2 features of rendered views.

    pip install torch transformers
    python examples/dinov2.py ARCHIVE MODELS QUERY

The model is facebook/dinov2-small (Oquab et al., 2023; Apache 2.0), which is downloaded by name.
"""

import functools
import sys

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import AutoModel

import shapedb

# The colour statistics that the model was trained with.
PIXEL_MEAN = torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1)
PIXEL_STD = torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1)


@functools.cache
def load_model() -> torch.nn.Module:
    return AutoModel.from_pretrained("facebook/dinov2-small").eval()


def compute_view_features(mesh: shapedb.Mesh) -> NDArray[np.float32]:
    """Returns the class token of each of 12 shaded views."""
    grayscale_views = torch.from_numpy(mesh.render(12, 224))[:, None] / 255
    with torch.inference_mode():
        return load_model()((grayscale_views - PIXEL_MEAN) / PIXEL_STD).pooler_output.numpy()


# A mesh has only 12 features, so each sets many bits (k) of a short code (units).
DINO = shapedb.Descriptor(
    "dino", compute_view_features, weight=2.0, units=2000, k=16, training="kmeans"
)


def main() -> None:
    archive_directory, models_directory, query_path = sys.argv[1:]
    archive = shapedb.Archive(archive_directory, descriptors=[DINO])
    archive.index(models_directory, preset="accurate")
    for hit in archive.search(query_path, rerank=True):
        print(f"{hit.score:.3f}  {hit.key}")


if __name__ == "__main__":
    main()
