"""Randomness as a pure function of names and counters, so that resuming saves no generator."""

import os

import numpy as np
import torch
from xxhash import xxh3_64_intdigest


def run_seed() -> int:
    """The seed given to Lightning's `seed_everything`, or 0."""
    return int(os.environ.get("PL_GLOBAL_SEED", 0))


def derive(*key: int | str) -> int:
    return xxh3_64_intdigest(repr(key).encode())


def generator(*key: int | str) -> np.random.Generator:
    return np.random.default_rng(derive(*key))


def reseed(device: torch.device, *key: int | str) -> None:
    """Seed torch on the host and on `device`. `torch.manual_seed` is too slow for every step."""
    seed = derive(*key)
    torch.default_generator.manual_seed(seed)
    if device.type != "cpu":
        torch.get_device_module(device).manual_seed(seed)
