"""Signals that would otherwise end the program before it has cleaned up."""

from __future__ import annotations

import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

_TERMINATION = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]


def exit_on_termination() -> AbstractContextManager[None]:
    """SIGTERM and SIGHUP unwind the stack, as Ctrl-C does."""
    return _handling(_TERMINATION, lambda number: sys.exit(128 + number))


@contextmanager
def uninterrupted() -> Iterator[None]:
    """A signal that arrives inside takes effect at the end."""
    arrived: list[int] = []
    try:
        with _handling([signal.SIGINT, *_TERMINATION], arrived.append):
            yield
    finally:
        if arrived:
            signal.raise_signal(arrived[0])


@contextmanager
def _handling(numbers: Sequence[signal.Signals], handle: Callable[[int], None]) -> Iterator[None]:
    # Only the main thread gets signals, and one that is ignored, as under nohup, stays so.
    is_main = threading.current_thread() is threading.main_thread()
    heeded = [number for number in numbers if is_main and signal.getsignal(number) not in (signal.SIG_IGN, None)]
    before = {number: signal.signal(number, lambda arrived, _: handle(arrived)) for number in heeded}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
