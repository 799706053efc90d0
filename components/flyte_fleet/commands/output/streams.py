"""Standard output and standard error, either of which may be closed or full."""

from __future__ import annotations

import errno
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import NoReturn, TextIO

from flyte_fleet.findings import Where, fault

BAD_INPUT = 2


def wants_colour(stream: TextIO | None) -> bool:
    return bool(stream and stream.isatty()) and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def write_output(text: str, encoding: str | None = None) -> None:
    """Write the text to standard output, in the stream's own encoding by default, or end the command."""
    try:
        if sys.stdout is None:
            raise OSError(errno.EBADF, "it is closed")
        sys.stdout.flush()
        left = memoryview(text.encode(encoding or sys.stdout.encoding or "utf-8", "backslashreplace"))
        # An unbuffered stream may take only a part.
        while left:
            left = left[sys.stdout.buffer.write(left) :]
        sys.stdout.buffer.flush()
    except OSError as error:
        end_without_output(error)


def write_error(text: str) -> None:
    """Write a line to standard error. If that fails, only the exit status is left to speak."""
    if sys.stderr is not None:
        try:
            print(text, file=sys.stderr, flush=True)
        except OSError:
            _discard(sys.stderr)


def end_without_output(error: OSError) -> NoReturn:
    _discard(sys.stdout)
    # A reader such as `head` has had all that it wants.
    if error.errno != errno.EPIPE:
        message = f"cannot write there: {str(error.strerror).lower()}"
        write_error(str(fault(Where("standard output"), message, "Send it to a terminal, or to a disk that has room.")))
    raise SystemExit(BAD_INPUT)


def _discard(stream: TextIO | None) -> None:
    """Drop what the stream still holds, which Python would otherwise try again, and complain of, as it exits."""
    if stream is not None:
        with suppress(OSError), Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())
