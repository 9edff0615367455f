"""Times the networks' bare passes within a training step on the CPU.

A pass is a call of a module that has a convolution or a linear layer. Its backward time is that of
the autograd nodes which it made, and of any that those make in turn.
"""

from contextlib import ExitStack
from functools import cache
from time import perf_counter
from unittest.mock import patch

from torch import Tensor, nn

from shiftlearn import Method
from shiftlearn.methods.parts.cyclegan import CycleGAN
from shiftlearn.methods.parts.translation import AdaIN
from shiftlearn.networks import Network

ENTRIES = [
    (nn.Module, "__call__"),
    *((Network, name) for name in ("from_normalised", "encode", "decode")),
]


def is_network(module):
    layers = (nn.Conv2d, nn.ConvTranspose2d, nn.Linear)
    has_layers = any(isinstance(part, layers) for part in module.modules())
    return has_layers and not isinstance(module, Method | CycleGAN | AdaIN)  # These hold losses.


def nodes_of(values):
    if isinstance(values, list | tuple):
        return [node for value in values for node in nodes_of(value)]
    return [values.grad_fn] if isinstance(values, Tensor) else []


class Floor(ExitStack):
    """Within it, `seconds` adds up the passes, and `upkeep` the time that marking them takes."""

    def __init__(self):
        super().__init__()
        self.seconds = self.upkeep = 0.0
        self.inside, self.marked, self.is_network = False, {None}, cache(is_network)

    def __enter__(self):
        for owner, name in ENTRIES:
            self.enter_context(patch.object(owner, name, self.timed(getattr(owner, name))))
        return self

    def timed(self, call):
        def wrapper(module, *inputs, **options):
            if self.inside or not self.is_network(module):
                return call(module, *inputs, **options)
            self.start()
            outputs = call(module, *inputs, **options)
            self.stop(outputs, inputs)
            return outputs

        return wrapper

    def start(self, *_):
        self.inside, self.began = True, perf_counter()

    def stop(self, outputs, inputs):
        self.inside, ended = False, perf_counter()
        self.seconds += ended - self.began
        waiting, earlier = nodes_of(outputs), set(nodes_of(inputs))
        while waiting:
            if (node := waiting.pop()) not in self.marked and node not in earlier:
                self.marked.add(node)
                self.callback(node.register_prehook(self.start).remove)
                self.callback(node.register_hook(self.stop).remove)
                waiting += [following for following, _ in node.next_functions]
        self.upkeep += perf_counter() - ended
