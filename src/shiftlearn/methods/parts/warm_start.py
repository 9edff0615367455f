"""Start a new run from an earlier run's network."""

from pathlib import Path

import torch
from torch import Tensor

from shiftlearn.data import Description
from shiftlearn.errors import require
from shiftlearn.networks import Network, is_built_in
from shiftlearn.networks.catalogue import DEFAULTS
from shiftlearn.networks.committee import Committee
from shiftlearn.settings import Settings
from shiftlearn.training import record

NETWORK_SETTINGS = ("network", "network_args", "pretrained", "input_size", "normalisation")


def network_settings(run: str | Path) -> Settings:
    """The arguments that built that run's network."""
    saved = record.of(record.read(run))
    settings = {key: saved["config"]["model"]["init_args"].get(key) for key in NETWORK_SETTINGS}
    name = settings["network"] = settings["network"] or DEFAULTS[saved["data"]["task"]]
    require(
        isinstance(name, str) and is_built_in(name),
        f"{run} has a network of your own. Give it again with --model.network.",
    )
    return settings


def _without_branches(state: dict[str, Tensor]) -> dict[str, Tensor]:
    return {key: tensor for key, tensor in state.items() if not key.startswith("branches.")}


def load_weights(network: Network, data: Description, run: str | Path) -> None:
    """Copy the weights that were scored. Classes are matched by name, and new ones start afresh."""
    checkpoint = record.read(run)
    earlier, state = Description(**record.of(checkpoint)["data"]), checkpoint["state_dict"]
    prefix = "average.network." if any(key.startswith("average.") for key in state) else "network."
    saved = {key.removeprefix(prefix): state[key] for key in state if key.startswith(prefix)}
    shared = [name for name in data.classes if name in earlier.classes]
    old, new = ([d.classes.index(name) for name in shared] for d in (earlier, data))
    advice = (
        f"It was trained at --data.image_size [{earlier.height},{earlier.width}] with "
        f"{earlier.channels} channel(s). Leave --model.network out to use its network."
    )
    if isinstance(network, Committee) and not any(".body." in key for key in saved):
        for member in network.members:
            load_weights(member, data, run)
        return
    saved, own = (_without_branches(state) for state in (saved, network.state_dict()))
    require(set(saved) == set(own), f"{run} holds another network. {advice}")
    outputs = network.output_keys()
    with torch.no_grad():
        for key, tensor in own.items():
            start = 1 if key in outputs else 0
            require(
                tensor.shape[start:] == saved[key].shape[start:], f"{run} does not fit. {advice}"
            )
            if key in outputs:
                by_class = saved[key].unflatten(0, (len(earlier.classes), -1))
                tensor.unflatten(0, (len(data.classes), -1))[new] = by_class[old].to(tensor.device)
            else:
                tensor.copy_(saved[key])
