"""USB's FixMatch through its own training loop and loaders, on a CIFAR-10 `.npz` file.

Usage: usb_fixmatch.py FILE STEPS SETTINGS_AS_JSON
"""

import json
import sys
from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
import torch
import torchvision
from stopwatch import Stopwatch

# USB imports its audio, text and logging dependencies whether or not a run uses them.
UNUSED = """aim progress progress.bar ruamel ruamel.yaml skimage skimage.util torchaudio wandb
torch.utils.tensorboard transformers transformers.data transformers.file_utils
transformers.tokenization_utils_base"""
for unused in UNUSED.split():
    sys.modules[unused] = MagicMock()

import semilearn  # noqa: E402
from semilearn.core.hooks import Hook  # noqa: E402

file, steps, settings = sys.argv[1], int(sys.argv[2]), json.loads(sys.argv[3])


def cifar10(root, train, download):
    part, arrays = "train" if train else "test", np.load(file)
    return SimpleNamespace(data=arrays[f"{part}_images"], targets=arrays[f"{part}_labels"].tolist())


class Timer(Hook):
    def before_run(self, algorithm):
        self.stopwatch = Stopwatch(steps)

    def after_train_step(self, algorithm):
        self.stopwatch.tick(algorithm.it + 1)
        if algorithm.it + 1 == steps:
            sys.exit()  # Before USB's own evaluation.


torchvision.datasets.CIFAR10 = cifar10
torch.backends.cudnn.benchmark = True  # As USB's train.py does.
if not torch.cuda.is_available():  # USB assumes a GPU.
    torch.Tensor.cuda = lambda self, *_: self
    torch.cuda.synchronize = lambda: None
    torch.cuda.Event = lambda **_: SimpleNamespace(record=lambda: 0, elapsed_time=lambda _: 0)

run = {"num_labels": 4000, "num_train_iter": 1024, "num_eval_iter": 1024, "num_log_iter": 256}
config = semilearn.get_config({"algorithm": "fixmatch", "distributed": False} | run | settings)
algorithm = semilearn.get_algorithm(
    config, semilearn.get_net_builder("wrn_28_2", False), None, None
)
if torch.cuda.is_available():
    algorithm.model.cuda()
    algorithm.ema_model.cuda()
algorithm.register_hook(Timer(), None, "LOWEST")
algorithm.train()
