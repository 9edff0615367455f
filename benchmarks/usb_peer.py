"""USB (`pip install --no-deps semilearn==0.3.2`), made to run with only what its images need."""

import sys
from importlib.machinery import ModuleSpec
from types import SimpleNamespace
from unittest.mock import MagicMock

import torch

# USB imports its audio, text and logging dependencies whether or not a run uses them.
UNUSED = """aim progress progress.bar ruamel ruamel.yaml skimage skimage.util torchaudio wandb
torch.utils.tensorboard transformers transformers.data transformers.file_utils
transformers.tokenization_utils_base"""
for unused in UNUSED.split():
    sys.modules[unused] = MagicMock(__spec__=ModuleSpec(unused, None))

import semilearn  # noqa: E402

torch.backends.cudnn.benchmark = True  # As USB's train.py does.
if not torch.cuda.is_available():  # USB assumes a GPU.
    torch.Tensor.cuda = lambda self, *_, **__: self
    torch.cuda.synchronize = lambda: None
    torch.cuda.Event = lambda **_: SimpleNamespace(record=lambda: 0, elapsed_time=lambda _: 0)


def algorithm(name, build_network, **settings):
    run = {"num_labels": 4000, "num_train_iter": 1024, "num_eval_iter": 1024, "num_log_iter": 256}
    config = semilearn.get_config({"algorithm": name, "distributed": False} | run | settings)
    return semilearn.get_algorithm(config, build_network, None, None)
