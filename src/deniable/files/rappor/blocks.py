"""A large text file as blocks of whole lines, which threads can parse apart."""

import io
import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from deniable.files.delimited import TITLE_LINES
from deniable.files.sources import PEEK_BYTES, Source, place_error, read_chunks
from deniable.files.text import cut_blocks, decode_text

_BLOCK_BYTES = 2**21
_CHUNK_BYTES = 2**16  # each copy of one stays in the processor's cache


@dataclass(frozen=True, eq=False)
class Block:
    data: bytes  # UTF-8
    ends: NDArray[np.int32]  # 0, and then where each line ends
    lines: range  # their numbers

    def split(self) -> Any:
        """An Arrow array of the lines, each with its end, that shares the block's memory."""
        buffers = [None, pa.py_buffer(self.ends), pa.py_buffer(self.data)]
        return pa.Array.from_buffers(pa.string(), len(self.lines), buffers)


def read_blocks(
    source: Source, stream: io.BufferedIOBase, limit: int
) -> tuple[list[str], Callable[[int], Iterator[Block]]]:
    """The first few lines, and a function that gives all but so many of them. `limit` is a line's bytes."""
    chunks = read_chunks(source, stream, None, _CHUNK_BYTES)
    texts, start = cut_blocks(decode_text(source, chunks), limit + 2), ""
    while start.count("\n") < TITLE_LINES and len(start) < PEEK_BYTES and (text := next(texts, "")):
        start += text
    head = list(itertools.islice(io.StringIO(start, newline=""), TITLE_LINES))

    def read(skipped: int) -> Iterator[Block]:
        line = skipped + 1
        for data in _gather(itertools.chain([start[sum(map(len, head[:skipped])) :]], texts)):
            ends = _find_ends(data)
            for place in np.flatnonzero(np.diff(ends) > limit).tolist():
                if len(data[ends[place] : ends[place + 1]].rstrip(b"\r\n")) > limit:
                    raise place_error(
                        source, f"is longer than the limit of {limit // 2**20} MiB", line + place
                    )
            yield Block(data, ends, range(line, line + len(ends) - 1))
            line += len(ends) - 1

    return head, read


def _gather(texts: Iterable[str]) -> Iterator[bytes]:
    pieces, size = [], 0
    for text in filter(None, texts):
        pieces.append((text if text.endswith(("\n", "\r")) else text + "\n").encode())
        size += len(pieces[-1])
        if size >= _BLOCK_BYTES:
            yield b"".join(pieces)
            pieces, size = [], 0
    if pieces:
        yield b"".join(pieces)


def _find_ends(data: bytes) -> NDArray[np.int32]:
    text = np.frombuffer(data, np.uint8)
    is_end = text == ord("\n")
    if b"\r" in data:
        is_end |= (text == ord("\r")) & ~np.append(is_end[1:], False)
    return np.concatenate([[0], np.flatnonzero(is_end) + 1], dtype=np.int32)
