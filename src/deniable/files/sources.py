"""Opening what the user names: a path, or `-` for standard input."""

import io
import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

from deniable.mechanisms.errors import InputError

Source = str | os.PathLike[str]
PEEK_BYTES = 2**18
MAX_LINE = 2**20


def name_source(source: Source) -> str:
    return "standard input" if source == "-" else os.fspath(source)


def place_error(source: Source, cause: object, line: int = 0, column: int | str = 0) -> InputError:
    """An error that names the file, and the line and column where they are known."""
    place = name_source(source) + f", line {line}" * bool(line) + f", column {column}" * bool(column)
    return InputError(f"{place}: {cause}")


class _FullReads(io.RawIOBase):
    """Waits until a read is full, so that `peek` sees as far into a pipe as into a file."""

    def __init__(self, stream: io.BufferedIOBase) -> None:
        self.readinto = stream.readinto  # type: ignore[method-assign]

    def readable(self) -> bool:
        return True


@contextmanager
def open_bytes(source: Source) -> Iterator[io.BufferedReader]:
    """A stream whose first `PEEK_BYTES` can be looked at with `peek`."""
    if source == "-":
        yield io.BufferedReader(_FullReads(sys.stdin.buffer), PEEK_BYTES)  # type: ignore[arg-type]
        return
    try:
        stream = Path(source).open("rb")  # noqa: SIM115
    except OSError as error:
        raise place_error(source, f"cannot be read ({error.strerror})") from None
    with stream:
        yield io.BufferedReader(_FullReads(stream), PEEK_BYTES)


def read_bytes(source: Source, limit: int) -> bytes:
    with open_bytes(source) as stream:
        size = 0 if source == "-" else Path(source).stat().st_size  # a pipe has none
        data = stream.read(limit + 1 if size <= limit else 0)
    if max(size, len(data)) > limit:
        raise place_error(source, f"is larger than the limit of {limit / 2**20:,.0f} MiB")
    return data


def read_lines(source: Source, text: TextIO, limit: int = MAX_LINE) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: text.readline(limit), ""), 1):
        if len(line) == limit:
            raise place_error(source, f"is longer than the limit of {limit:,} characters", number)
        yield line


@contextmanager
def open_unicode(source: Source) -> Iterator[TextIO]:
    """UTF-8, UTF-16 or UTF-32 text. No code page is guessed, since a wrong guess would change a hash."""
    with open_bytes(source) as stream, decode_unicode(source, stream) as text:
        yield text


@contextmanager
def decode_unicode(source: Source, stream: io.BufferedReader) -> Iterator[TextIO]:
    with suppress(UnicodeError):
        yield io.TextIOWrapper(stream, json.detect_encoding(stream.peek()), newline="")
        return
    # Raised out here because a decoding error carries the bytes around it, which may be true values.
    raise place_error(source, "is not UTF-8 text. Save it as UTF-8 (in Excel: CSV UTF-8).")
