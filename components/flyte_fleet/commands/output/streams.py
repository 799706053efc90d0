"""Writes to standard output and standard error, either of which may be closed or on a full disk."""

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
    """Write the text to standard output, by default in the stream's encoding. Exit with 2 if that fails."""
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
    """Write a line to standard error. A failure is ignored, since there is nowhere left to report it."""
    if sys.stderr is not None:
        try:
            print(text, file=sys.stderr, flush=True)
        except OSError:
            _discard(sys.stderr)


def end_without_output(error: OSError) -> NoReturn:
    """Say why standard output could not be written, and exit with 2."""
    _discard(sys.stdout)
    # A broken pipe needs no message: a reader such as `head` has closed it on purpose.
    if error.errno != errno.EPIPE:
        message = f"cannot write there: {str(error.strerror).lower()}"
        write_error(str(fault(Where("standard output"), message, "Send it to a terminal, or to a disk that has room.")))
    raise SystemExit(BAD_INPUT)


def _discard(stream: TextIO | None) -> None:
    """Drop the stream's buffered text. Otherwise Python tries to write it again at exit, and prints an error."""
    if stream is not None:
        with suppress(OSError), Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())
