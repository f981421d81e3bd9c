"""A large text file as blocks of whole lines, which threads can parse apart."""

import io
import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from deniable.files.delimited import TITLE_LINES
from deniable.files.sources import Source, place_error, read_chunks
from deniable.files.text import cut_blocks, decode_text
from deniable.stats.arrays import Mask

_BLOCK_BYTES = 2**21
_CHUNK_BYTES = 2**17  # each copy of one stays in the processor's cache


@dataclass(frozen=True, eq=False)
class Block:
    data: bytes  # UTF-8
    lines: range  # the numbers of its lines

    def split(self) -> Any:
        """An Arrow array of the lines, each with its end, that shares the block's memory."""
        ends = np.concatenate([[0], np.flatnonzero(_mark_ends(self.data)) + 1], dtype=np.int32)
        buffers = [None, pa.py_buffer(ends), pa.py_buffer(self.data)]
        return pa.Array.from_buffers(pa.string(), len(self.lines), buffers)


def read_blocks(
    source: Source, stream: io.BufferedIOBase, limit: int
) -> tuple[list[str], Callable[[int], Iterator[Block]]]:
    """The first few lines, and a function that gives all but so many of them. `limit` is a line's bytes."""
    chunks = read_chunks(source, stream, None, _CHUNK_BYTES)
    texts = cut_blocks(decode_text(source, chunks), limit + 2)
    head: list[str] = []
    rest = io.StringIO()
    while len(head) < TITLE_LINES and sum(map(len, head)) <= limit and (text := next(texts, "")):
        rest = io.StringIO(text, newline="")
        head += itertools.islice(rest, TITLE_LINES - len(head))

    def read(skipped: int) -> Iterator[Block]:
        line = skipped + 1
        for pieces in _gather(filter(None, itertools.chain(head[skipped:], [rest.read()], texts))):
            data, first = b"".join(pieces), line
            for piece in pieces:
                # A chunk is short, so only the first line of a piece can be long.
                if len(piece) > limit and len(piece.splitlines()[0]) > limit:
                    raise place_error(source, f"is longer than the limit of {limit // 2**20} MiB", line)
                line += int(np.count_nonzero(_mark_ends(piece)))
            yield Block(data, range(first, line))

    return head, read


def _gather(texts: Iterable[str]) -> Iterator[list[bytes]]:
    pieces, size = [], 0
    for text in texts:
        pieces.append((text if text.endswith(("\n", "\r")) else text + "\n").encode())
        size += len(pieces[-1])
        if size >= _BLOCK_BYTES:
            yield pieces
            pieces, size = [], 0
    if pieces:
        yield pieces


def _mark_ends(data: bytes) -> Mask:
    text = np.frombuffer(data, np.uint8)
    is_end: Mask = text == ord("\n")
    if b"\r" in data:
        is_end |= (text == ord("\r")) & ~np.append(is_end[1:], False)
    return is_end
