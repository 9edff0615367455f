"""Marks the functions that go through `torch.compile` within a training step."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, wraps
from typing import Literal, ParamSpec, TypeVar

import torch

P = ParamSpec("P")
T = TypeVar("T")
Compile = bool | Literal["reduce-overhead"]

_setting: ContextVar[Compile] = ContextVar("compile", default=False)


@contextmanager
def compiling(setting: Compile) -> Iterator[None]:
    """Pass False around hooks and second derivatives, which a compiled pass cannot take."""
    token = _setting.set(setting)
    try:
        yield
    finally:
        _setting.reset(token)


def as_graphs() -> bool:
    return _setting.get() == "reduce-overhead"


def compilable(function: Callable[P, T]) -> Callable[P, T]:
    @cache
    def compiled(setting: Compile) -> Callable[P, T]:
        mode = setting if isinstance(setting, str) else None
        return torch.compile(function, dynamic=False, mode=mode)

    @wraps(function)
    def run(*args: P.args, **kwargs: P.kwargs) -> T:
        if torch.compiler.is_compiling() or not (setting := _setting.get()):
            return function(*args, **kwargs)
        return compiled(setting)(*args, **kwargs)

    return run
