"""The buckets of many values at once. They are those of `BucketParams.locate`."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from deniable.bulk.candidate_map import CandidateMap, encode_candidates, require_room
from deniable.bulk.tree import locate_bodies
from deniable.mechanisms.buckets import BucketParams, digest_words, locate_words
from deniable.mechanisms.rappor import tree

_CHUNK_CELLS = 2**16  # keeps the work in the processor's cache


def map_buckets(params: BucketParams, candidates: Sequence[str]) -> CandidateMap:
    """The bucket of each distinct candidate in each cohort, to decode any number of tallies with."""
    names = tuple(dict.fromkeys(candidates))
    require_room(len(names), params)
    encoded, cohorts = encode_candidates(names), np.arange(params.m, dtype=np.uint32)
    if params.hash == "tree":
        bits = locate_bodies([tree.cut_text(data, params.max_bytes) for data in encoded], params.m)
        buckets = fold_tree(params)[cohorts, bits]
    else:
        words = np.array([digest_words(name) for name in names], np.uint32).reshape(-1, 2, 1)
        buckets, step = np.empty((len(names), params.m), np.int32), _CHUNK_CELLS // params.m
        for rows in (slice(start, start + step) for start in range(0, len(names), step)):
            buckets[rows] = locate_words(words[rows, 0], words[rows, 1], cohorts, params.g)
    return CandidateMap.of_bits(names, buckets, params.g)


def locate_no_value(params: BucketParams) -> NDArray[np.int32]:
    """The bucket of "no value" in each cohort."""
    words = (tree.BITS, 0) if params.hash == "tree" else digest_words(None)
    return np.asarray(locate_words(*words, np.arange(params.m, dtype=np.uint32), params.g), np.int32)


def fold_tree(params: BucketParams) -> NDArray[np.int32]:
    """With hash tree: for each cohort, the bucket that each of the tree's bits goes to."""
    cohorts, bits = np.arange(params.m, dtype=np.uint32), np.arange(tree.BITS, dtype=np.uint32)
    return np.asarray(locate_words(bits, 0, cohorts[:, None], params.g), np.int32)
