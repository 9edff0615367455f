"""Ctrl-C and SIGTERM as a flag, so that a run stops between two steps."""

import signal
import threading
from typing import Any

import torch
import torch.distributed as dist

from shiftlearn import ranks


class StopRequests:
    def __init__(self) -> None:
        self.received = 0
        self._previous: dict[int, Any] = {}
        # A group on the host, so that agreeing never waits for a GPU.
        self._group: Any = dist.new_group(backend="gloo") if ranks.count() > 1 else None
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                self._previous[number] = signal.signal(number, self._note)

    def _note(self, number: int, frame: object) -> None:
        if self.received == number == signal.SIGINT:  # A second Ctrl-C does not wait.
            raise KeyboardInterrupt
        self.received = number

    def agree(self, overdue: bool) -> tuple[int, bool]:
        """The signal that any rank received, or 0, and whether any rank finds a save overdue."""
        if self._group is None:
            return self.received, overdue
        flags = torch.tensor([self.received, overdue])
        dist.all_reduce(flags, dist.ReduceOp.MAX, self._group)
        return int(flags[0]), bool(flags[1])

    def close(self) -> None:
        while self._previous:
            signal.signal(*self._previous.popitem())
