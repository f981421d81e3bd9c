"""The one place where a file's bytes become text. No code page is guessed and no byte is replaced."""

import codecs
import io
import itertools
from collections.abc import Iterable, Iterator

from webencodings import Encoding, iter_decode

from deniable.files.sources import Source, open_bytes, place_error, read_bytes, read_chunks
from deniable.mechanisms.errors import InputError

MAX_LINE = 2**20
SAVE_AS_UTF8 = "Save it as UTF-8 (in Excel: CSV UTF-8)."


def decode_text(
    source: Source, chunks: Iterable[bytes], encoding: str | None = None, advice: str = SAVE_AS_UTF8
) -> Iterator[str]:
    """Text in the encoding that its byte-order mark states, and without one in `encoding` or UTF-8."""
    name = encoding or "UTF-8"
    try:
        "".encode(name)  # refuses codecs such as zlib, too
    except (LookupError, ValueError):
        raise InputError(f"there is no encoding called {name!r}. Examples: cp1252, shift_jis.") from None
    try:
        yield from iter_decode(chunks, Encoding(name, codecs.lookup(name)), errors="strict")[0]
        return
    except UnicodeError:
        pass
    # Raised out here because a decoding error carries the bytes around it, which may be true values.
    raise place_error(source, f"is not {name} text. {advice}")


def read_text(source: Source, limit: int) -> str:
    """A small file, whole."""
    return "".join(decode_text(source, [read_bytes(source, limit)]))


def cut_blocks(texts: Iterable[str], limit: int = MAX_LINE) -> Iterator[str]:
    """The same text, cut only at the ends of lines, and within a line once it has passed `limit`."""
    rest = ""
    for text in texts:
        rest += text
        # A carriage return at the very end may be half of a line's end.
        end = rest.rfind("\n") + 1 or rest.rfind("\r", 0, -1) + 1
        if end or len(rest) > limit:
            block, rest = (rest[:end], rest[end:]) if end else (rest, "")
            yield block
    if rest:
        yield rest


def split_lines(source: Source, chunks: Iterable[bytes], limit: int = MAX_LINE) -> Iterator[str]:
    """Each line, with its end."""
    blocks = cut_blocks(decode_text(source, chunks), limit + 1)
    lines = itertools.chain.from_iterable(io.StringIO(block, newline="") for block in blocks)
    for number, line in enumerate(lines, 1):
        if len(line) > limit and len(line.rstrip("\r\n")) > limit:
            raise place_error(source, f"is longer than the limit of {limit:,} characters", number)
        yield line


def read_lines(source: Source, limit: int = MAX_LINE) -> Iterator[str]:
    with open_bytes(source) as stream:
        yield from split_lines(source, read_chunks(source, stream), limit)
