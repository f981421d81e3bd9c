"""A result that a command saved with `--json`."""

import json
from typing import Any

from deniable.files.sources import Source, place_error
from deniable.files.text import read_text

MAX_BYTES = 2**24


def read_result(source: Source) -> dict[str, Any]:
    text = read_text(source, MAX_BYTES)
    advice = "is not a saved result. Make one with --json > FILE"
    try:
        result = json.loads(text)
    except json.JSONDecodeError as error:
        raise place_error(source, advice, error.lineno, error.colno) from None
    except (ValueError, RecursionError):
        raise place_error(source, advice) from None
    if not isinstance(result, dict):
        raise place_error(source, advice)
    return result
