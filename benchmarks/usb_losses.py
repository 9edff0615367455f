"""Each method that USB also has: its loss and ours, from the same weights and views.

pip install --no-deps semilearn==0.3.2
python benchmarks/usb_losses.py

The network has no batch norm or dropout, since the two group their passes differently. Both sides
get the same MixUp draws and VAT probe. Ramps are over, and state carries through 20 steps.
It runs in float64, where USB's probe of 1e-6 is not lost to rounding.
"""

import inspect
import sys
from contextlib import redirect_stdout
from types import SimpleNamespace

import torch
from torch import nn

import shiftlearn
from shiftlearn import Batch, Description, Samples, Views
from shiftlearn.methods.parts import virtual_adversary

# isort: split
from usb_peer import algorithm, semilearn  # Last, since it hides packages that ours looks for.

STEPS, BATCH, POOL, CLASSES = 20, 16, 64, 4
SETTINGS = {
    "Supervised": {},
    "PiModel": {"weight": 2},  # Ours also averages over the labelled images, which here add 0.
    "MeanTeacher": {"weight": 1},
    "VAT": {"entropy_weight": 0.06, "radius": 6 / 8},
    "PseudoLabel": {"threshold": 0.95, "weight": 1},
    "MixMatch": {"weight": 1},
    "ReMixMatch": {"weight": 1, "augment": "randaugment"},
    "FixMatch": {},
    "FlexMatch": {},
    "FreeMatch": {"decay": 0.999},
    "SoftMatch": {"decay": 0.999},
}
ORDER = {
    "Supervised": ["x_lb"],
    "PiModel": ["x_lb", "x_ulb_w", "x_lb", "x_ulb_s"],
    "MeanTeacher": ["x_ulb_w", "x_lb", "x_ulb_s"],
    "VAT": ["x_lb", "x_ulb_w"],
    "PseudoLabel": ["x_lb", "x_ulb_w"],
    "MixMatch": ["x_ulb_w", "x_ulb_s", "x_lb"],
    "ReMixMatch": ["x_ulb_w", "x_ulb_s_0", "x_ulb_s_1", "x_lb"],
}
"""USB's names for the views, in the order that ours asks for them."""


class Given(Views):
    queue = iter(())

    def weak(self, images, mirror):
        return next(Given.queue)

    strong = weak


class ForUSB(nn.Module):
    num_features = 32

    def __init__(self, body):
        super().__init__()
        self.body = body

    def forward(self, x, only_fc=False, only_feat=False):
        if only_fc or only_feat:
            return self.body[-1](x) if only_fc else self.body[:-1](x)
        return {"logits": self.body(x), "feat": self.body[:-1](x)}

    def no_weight_decay(self):
        return []


def mixed(images, targets, *_, **__):
    return [0.7 * x + 0.3 * x.roll(5, 0) for x in (images, targets)]


def pair(name, body):
    ours = getattr(shiftlearn, name)(
        network=body, views=Given(), normalisation="none", **SETTINGS[name]
    )
    counts = {"labelled": POOL, "unlabelled": POOL}
    ours.build_for(Description("classification", list("abcd"), 8, 8, 1, False, counts, {}))
    ours.progress = 1.0

    base = semilearn.core.AlgorithmBase
    base.set_dataset = lambda _: {"train_lb": SimpleNamespace(targets=range(CLASSES))}
    base.set_data_loader = lambda _: None
    with redirect_stdout(None):
        usb = algorithm(
            name.lower(), lambda **_: ForUSB(body), num_classes=CLASSES, ulb_dest_len=POOL
        )
    usb.it, usb.ema = usb.num_train_iter, SimpleNamespace(apply_shadow=int, restore=int)
    if "MixMatch" in name:
        sys.modules[type(ours).__module__].mix_up = mixed
        ours.criterion.double()
        sys.modules[type(usb).__module__].mixup_one_target = lambda *a, **_: (*mixed(*a), None)
    if name == "ReMixMatch":
        usb.model.rot_classifier = ours.network.branches["rotation"]
    if name == "SoftMatch":  # USB starts this average at the first batch's mean.
        usb.hooks_dict["DistAlignHook"].p_model = torch.full((CLASSES,), 1 / CLASSES)
    return ours, usb


def gaps(name):
    torch.manual_seed(0)
    body = nn.Sequential(nn.Flatten(), nn.Linear(64, 32), nn.Tanh(), nn.Linear(32, CLASSES))
    body[-1].weight.data *= 25  # So that some predictions are confident.
    (ours, usb), found = pair(name, body), []
    for step in range(STEPS):
        order = ORDER.get(name, ["x_ulb_w", "x_ulb_s", "x_lb"])
        inputs = {view: torch.randn(BATCH, 1, 8, 8) for view in order}
        labels, index = torch.randint(CLASSES, (BATCH,)), torch.randperm(POOL)[:BATCH]
        Given.queue, ours.step = (inputs[view] for view in order), step
        samples = Samples(inputs["x_lb"], index, labels)
        torch.manual_seed(step)
        ours.mirror = lambda _: None  # It would draw before VAT's probe does.
        loss = sum(ours.losses(Batch(step, {"labelled": samples, "unlabelled": samples})).values())

        inputs |= {"y_lb": labels, "idx_ulb": index, "rot_v": torch.arange(BATCH) // 4}
        parts = inputs.get("x_ulb_s_0", inputs["x_lb"]).chunk(4)
        inputs["x_ulb_s_0_rot"] = torch.cat([x.rot90(k, (2, 3)) for k, x in enumerate(parts)])
        torch.manual_seed(step)
        wanted = inspect.signature(usb.train_step).parameters
        theirs = usb.train_step(**{key: inputs[key] for key in wanted})[0]["loss"]
        found.append(abs(loss / theirs - 1).item())
    return found


torch.set_default_dtype(torch.float64)
virtual_adversary.PROBE = 1e-6 / 8
print("| Method | Relative gap, first step | Largest |\n|---|---|---|")
for name in SETTINGS:
    found = gaps(name)
    print(f"| {name} | {found[0]:.0e} | {max(found):.0e} |")
