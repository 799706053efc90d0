"""Handles the signals that would otherwise end the program before it has cleaned up."""

from __future__ import annotations

import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

_TERMINATION = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]


def exit_on_termination() -> AbstractContextManager[None]:
    """Make SIGTERM and SIGHUP raise SystemExit inside the block, so that cleanup runs as it does after Ctrl-C."""
    return _handling(_TERMINATION, lambda number: sys.exit(128 + number))


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Delay any signal that arrives inside the block until the block ends."""
    arrived: list[int] = []
    try:
        with _handling([signal.SIGINT, *_TERMINATION], arrived.append):
            yield
    finally:
        if arrived:
            signal.raise_signal(arrived[0])


@contextmanager
def _handling(numbers: Sequence[signal.Signals], handle: Callable[[int], None]) -> Iterator[None]:
    # Only the main thread can handle signals. A signal that is ignored, as under nohup, stays ignored.
    is_main = threading.current_thread() is threading.main_thread()
    heeded = [number for number in numbers if is_main and signal.getsignal(number) not in (signal.SIG_IGN, None)]
    before = {number: signal.signal(number, lambda arrived, _: handle(arrived)) for number in heeded}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
