"""Times training steps after a warm-up, and reports them to the parent benchmark."""

import json
import os
import time

import torch

WARM_UP = int(os.environ.get("STOPWATCH_WARM_UP", 5))


class Stopwatch:
    def __init__(self, steps: int) -> None:
        self.steps, self.made = steps, time.perf_counter()

    def tick(self, finished: int) -> None:
        if finished not in (WARM_UP, self.steps):
            return
        if cuda := torch.cuda.is_initialized():
            torch.cuda.synchronize()
        now = time.perf_counter()
        if finished == WARM_UP:
            self.start = now
            if cuda:
                torch.cuda.reset_peak_memory_stats()  # cuDNN's trials are over.
            return
        figures = {
            "steps_per_second": (finished - WARM_UP) / (now - self.start),
            "warm_up_seconds": self.start - self.made,
            "gpu_bytes": torch.cuda.max_memory_allocated() if cuda else 0,
        }
        print(f"\nSTOPWATCH {json.dumps(figures)}", flush=True)
