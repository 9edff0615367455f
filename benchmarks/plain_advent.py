"""AdvEnt's four steps, written the obvious way in fp32. The tests use `backward` as a reference.

Usage: plain_advent.py STEPS SOURCE_HEIGHT SOURCE_WIDTH TARGET_HEIGHT TARGET_WIDTH
"""

import math
import sys

import torch
import torch.nn.functional as F


def information(logits):
    p = logits.softmax(1)
    return -p * torch.log2(p + 1e-30) / math.log2(logits.shape[1])


def bce(verdict, label):
    return F.binary_cross_entropy_with_logits(verdict, torch.full_like(verdict, label))


def with_plain_heads(network):
    for head in network.heads:
        head.forward = lambda features, head=head: sum(conv(features) for conv in head)
    return network


def backward(network, discriminators, source, labels, target):
    discriminators.requires_grad_(False)
    source_levels = network(source)
    main, auxiliary = (
        F.cross_entropy(logits, labels, ignore_index=255) for logits in source_levels
    )
    (main + 0.1 * auxiliary).backward()

    target_levels = network(target)
    pairs = zip(discriminators, target_levels, strict=True)
    main, auxiliary = (bce(judge(information(logits)), 0) for judge, logits in pairs)
    (0.001 * main + 0.0002 * auxiliary).backward()

    discriminators.requires_grad_(True)
    for label, levels in enumerate([source_levels, target_levels]):
        for judge, logits in zip(discriminators, levels, strict=True):
            (bce(judge(information(logits.detach())), label) / 2).backward()


def main(steps, *sides):
    from stopwatch import Stopwatch

    from shiftlearn.networks.adversarial import OutputDiscriminator
    from shiftlearn.networks.encoders import on_encoder

    device = "cuda" if torch.cuda.is_available() else "cpu"
    torch.backends.cudnn.benchmark = True
    network = with_plain_heads(on_encoder("deeplab-v2", "resnet101", 11, 3, False)).to(device)
    discriminators = torch.nn.ModuleList(OutputDiscriminator(11) for _ in range(2)).to(device)
    optimizers = (
        torch.optim.SGD(network.parameters(), 2.5e-4, 0.9, weight_decay=5e-4),
        torch.optim.Adam(discriminators.parameters(), 1e-4, (0.9, 0.99)),
    )
    # Its images are already on the device, so loading costs it nothing.
    source, target = (torch.randn(1, 3, *size, device=device) for size in (sides[:2], sides[2:]))
    labels = torch.randint(11, (1, *sides[:2]), device=device)
    stopwatch = Stopwatch(steps)
    for step in range(steps):
        backward(network, discriminators, source, labels, target)
        for optimizer in optimizers:
            optimizer.step()
            optimizer.zero_grad()
        stopwatch.tick(step + 1)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
