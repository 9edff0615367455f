"""One of USB's methods through its own training loop and loaders, on a CIFAR-10 `.npz` file.

Usage: usb_run.py METHOD FILE STEPS SETTINGS_AS_JSON
"""

import json
import sys
from types import SimpleNamespace

import numpy as np
import torch
import torchvision
from stopwatch import Stopwatch
from usb_peer import algorithm, semilearn

name, file, steps, settings = *sys.argv[1:3], int(sys.argv[3]), json.loads(sys.argv[4])


def cifar10(root, train, download):
    part, arrays = "train" if train else "test", np.load(file)
    return SimpleNamespace(data=arrays[f"{part}_images"], targets=arrays[f"{part}_labels"].tolist())


class Timer(semilearn.core.hooks.Hook):
    def before_run(self, algorithm):
        self.stopwatch = Stopwatch(steps)

    def after_train_step(self, algorithm):
        self.stopwatch.tick(algorithm.it + 1)
        if algorithm.it + 1 == steps:
            sys.exit()  # Before USB's own evaluation.


torchvision.datasets.CIFAR10 = cifar10
method = algorithm(name, semilearn.get_net_builder("wrn_28_2", False), **settings)
if torch.cuda.is_available():
    method.model.cuda()
    method.ema_model.cuda()
method.register_hook(Timer(), None, "LOWEST")
method.train()
