"""Immutable JSON-like data."""

import math
from collections.abc import Iterator, Mapping
from fractions import Fraction
from typing import Any


class Record(Mapping[str, Any]):
    """A read-only mapping whose keys are attributes too. What it holds is frozen all the way down."""

    __slots__ = ("_data",)
    _data: dict[str, Any]

    def __init__(self, data: Mapping[str, Any]) -> None:
        object.__setattr__(self, "_data", {key: freeze(value) for key, value in data.items()})

    def __getitem__(self, key: str) -> Any:
        return self._data[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._data)

    def __len__(self) -> int:
        return len(self._data)

    def __getattr__(self, name: str) -> Any:
        if name not in self._data:
            raise AttributeError(f"there is no {name!r}, only: {', '.join(self._data)}")
        return self._data[name]

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("a result cannot be changed")

    def __reduce__(self) -> tuple[type["Record"], tuple[dict[str, Any]]]:
        return Record, (self._data,)

    def __repr__(self) -> str:
        return repr(self._data)


_PLAIN = frozenset({str, float, int, bool, type(None), Record})


def freeze(value: Any) -> Any:
    """Mappings become records, lists and arrays tuples, and NumPy's numbers Python's."""
    if type(value) in _PLAIN:
        return value
    if isinstance(value, Mapping):
        return Record(value)
    if isinstance(value, list | tuple):
        return tuple(map(freeze, value))
    return freeze(value.tolist()) if hasattr(value, "tolist") else value


def to_json_data(value: Any) -> Any:
    """Data that strict JSON can hold: infinities become "Infinity" or "-Infinity", and NaN null."""
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    if type(value) is Record:
        return {key: to_json_data(item) for key, item in value._data.items()}
    if type(value) is tuple:
        return [to_json_data(item) for item in value]
    return str(value) if type(value) is Fraction else value
