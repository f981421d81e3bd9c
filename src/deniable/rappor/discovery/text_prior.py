"""How likely each next byte of a value is: a guess about text, sharpened by the values found so far."""

import string
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from deniable.mechanisms.rappor.tree import CUT_MARK

# A context is the last two bytes, and above them how many bytes the current UTF-8 character still needs.
Contexts = NDArray[np.int64]
_NEEDED = np.repeat([0, 1, 2, 3], [0xC0, 0x20, 0x10, 0x10])
_CONTEXTS = 4 << 16

# The probability of each kind of first byte. No valid character is ruled out.
_KINDS = (
    (0.56, string.ascii_lowercase.encode()),
    (0.10, string.ascii_uppercase.encode()),
    (0.10, string.digits.encode()),
    (0.08, b" ./-_:"),
    (0.08, string.punctuation.encode()),
    (0.075, range(0xC2, 0xF5)),
    (0.005, range(0x80)),
)
# Which bits of the context each step of learning sees, and how many bytes' weight the step before keeps.
_STEPS = ((0x30000, 60), (0x300FF, 25), (0x3FFFF, 8))
_KEPT = 0.1  # the part of the first guess that always stays, so that an unusual value can still be found


def advance(contexts: Contexts, byte: NDArray[np.integer]) -> Contexts:
    needed = contexts >> 16
    return np.where(needed, needed - 1, _NEEDED[byte]) << 16 | (contexts & 0xFF) << 8 | byte


class TextPrior:
    def __init__(self, bodies: Iterable[bytes] = ()) -> None:
        guess = _guess_probabilities()
        seen, following = _list_contexts(bodies)
        everything = np.arange(_CONTEXTS)
        probabilities, rows, needed = guess, everything >> 16, np.arange(4)
        for mask, weight in _STEPS:
            contexts, which = np.unique(seen & mask, return_inverse=True)
            tallies = np.zeros((len(contexts), 256))
            np.add.at(tallies, (which, following), 1)
            tallies += weight * probabilities[rows[contexts]]
            learned = np.full(_CONTEXTS, -1)
            learned[contexts] = len(probabilities) + np.arange(len(contexts))
            rows = np.maximum(rows, learned[everything & mask])
            probabilities = np.vstack([probabilities, tallies / tallies.sum(axis=1, keepdims=True)])
            needed = np.append(needed, contexts >> 16)
        with np.errstate(divide="ignore"):
            self._logs = np.log((1 - _KEPT) * probabilities + _KEPT * guess[needed]).astype(np.float32)
        self._rows = rows

    def get_logs(self, contexts: Contexts) -> NDArray[np.float32]:
        """A new array: for each context, the log probability of each byte."""
        return self._logs.take(self._rows[contexts], axis=0)


def _guess_probabilities() -> NDArray[np.float64]:
    probabilities = np.zeros((4, 256))
    for probability, kind in _KINDS:
        probabilities[0, list(kind)] += probability / len(kind)
    probabilities[1:, 0x80:0xC0] = 1 / 0x40
    return probabilities


def _list_contexts(bodies: Iterable[bytes]) -> tuple[Contexts, NDArray[np.uint8]]:
    texts = [body.removesuffix(CUT_MARK) for body in bodies]
    sizes = np.array([len(text) for text in texts], int)
    longest = sizes.max(initial=0)
    padded = b"".join(text.ljust(longest) for text in texts)
    table = np.frombuffer(padded, np.uint8).reshape(len(texts), longest)
    contexts = np.zeros(table.shape, np.int64)
    for column in range(1, longest):
        contexts[:, column] = advance(contexts[:, column - 1], table[:, column - 1])
    used = np.arange(longest) < sizes[:, None]
    return contexts[used], table[used]
