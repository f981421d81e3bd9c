"""A name for a set of parameters that changes whenever any of them does."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping


def compute_fingerprint(canonical: Mapping[str, object]) -> str:
    """SHA-256, in hex, of the UTF-8 JSON with sorted keys and no spaces."""
    text = json.dumps(canonical, sort_keys=True, separators=(",", ":"), ensure_ascii=False, allow_nan=False)
    return hashlib.sha256(text.encode()).hexdigest()
