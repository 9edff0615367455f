"""A frozen backbone's features, computed once per image and kept on disk."""

import uuid
from pathlib import Path

import numpy as np
import torch
from filelock import FileLock
from torch import Tensor
from tqdm import tqdm
from xxhash import xxh3_64

from shiftlearn.data.cache import VERSION, cache_folder
from shiftlearn.data.image_set import ImageSet
from shiftlearn.description import Description, Shape
from shiftlearn.networks.catalogue import Architecture
from shiftlearn.networks.network import Network
from shiftlearn.views import to_float

BATCH_PIXELS = 2**19
SHARD = 2048
"""Images per file. A kill loses at most this many."""


def frozen_backbone(name: str, shape: Shape) -> Network:
    """A classifier for its features alone. Weights that are not pretrained are always the same."""
    data = Description("classification", ["", ""], *shape, False, {}, {})
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        return Architecture(name, None, None, None, "standard", 0).build(data).eval()


def cached_features(network: Network, images: ImageSet, bf16: bool = False) -> Tensor:
    """(N, D) on the host. Images are known by their pixels, so every split and run shares them."""
    folder = cache_folder("features") / (_identity(network, images) + "-bf16" * bf16)
    folder.mkdir(exist_ok=True)
    wanted, first, position = np.unique(images.hashes(), return_index=True, return_inverse=True)
    with FileLock(folder / "lock"):
        _compute(network, images, wanted, first, folder, bf16)
        features = None
        for path in folder.glob("*.npy"):
            shard = np.load(path, mmap_mode="r")
            _, here, there = np.intersect1d(wanted, shard["hash"], True, return_indices=True)
            if features is None:
                features = np.empty((len(wanted), *shard["features"].shape[1:]), np.float32)
            features[here] = shard["features"][there]
    assert features is not None
    return torch.from_numpy(features[position])


def _identity(network: Network, images: ImageSet) -> str:
    layers = [type(module).__name__ for module in network.body.modules()]
    digest = xxh3_64(
        repr((VERSION, layers, network.input_size, tuple(images.images.shape[1:]))).encode()
    )
    head = set(network.head.parameters())
    for tensor in (
        *network.normalise.parameters(),
        *network.body.state_dict(keep_vars=True).values(),
    ):
        if tensor not in head:
            digest.update(tensor.detach().cpu().contiguous().numpy().tobytes())
    return digest.hexdigest()


@torch.no_grad()
def _compute(
    network: Network,
    images: ImageSet,
    wanted: np.ndarray,
    first: np.ndarray,
    folder: Path,
    bf16: bool,
) -> None:
    known = [np.array(np.load(path, mmap_mode="r")["hash"]) for path in folder.glob("*.npy")]
    missing = np.flatnonzero(~np.isin(wanted, np.concatenate([wanted[:0], *known])))
    height, width = network.input_size or images.images.shape[1:3]
    size, device = max(1, BATCH_PIXELS // (height * width)), next(network.parameters()).device
    with tqdm(total=len(missing), desc="Features", unit="image", delay=1) as bar:
        for start in range(0, len(missing), SHARD):
            chosen, parts = missing[start : start + SHARD], []
            for at in range(0, len(chosen), size):
                batch = to_float(images.take(first[chosen[at : at + size]], device).images)
                with torch.autocast(device.type, torch.bfloat16, enabled=bf16):
                    parts.append(network.with_features(batch)[1].cpu())
                bar.update(len(batch))
            features = torch.cat(parts).numpy()
            shard = np.empty(len(chosen), [("hash", "u8"), ("features", "f4", features.shape[1:])])
            shard["hash"], shard["features"] = wanted[chosen], features
            with (folder / "partial").open("wb") as file:
                np.save(file, shard)
            (folder / "partial").replace(folder / f"{uuid.uuid4().hex}.npy")
