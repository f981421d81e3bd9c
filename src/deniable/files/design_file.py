"""A design saved as TOML."""

import tomllib
from typing import Any

from deniable.files.sources import Source, place_error, read_bytes

_MAX_BYTES = 2**22


def read_design_file(source: Source) -> dict[str, Any]:
    """The file's settings. Decimals stay text, so that 0.1 is exactly 1/10."""
    try:
        return tomllib.loads(read_bytes(source, _MAX_BYTES).decode("utf-8-sig"), parse_float=str)
    except (tomllib.TOMLDecodeError, UnicodeError) as error:
        raise place_error(
            source, f'is not valid TOML ({error}). Write a fraction in quotes: "1/6".'
        ) from None
