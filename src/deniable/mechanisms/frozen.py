"""Immutable objects that can still cache. Dataclasses would add half again to the time that the
client takes to load.
"""

from __future__ import annotations


class Frozen:
    """Its annotated attributes are set once, through `vars(self)`, and they decide equality."""

    def _list_fields(self) -> tuple[tuple[str, object], ...]:
        return tuple((name, getattr(self, name)) for name in type(self).__annotations__)

    def __setattr__(self, name: str, value: object = None) -> None:
        raise AttributeError(f"{type(self).__name__} cannot be changed")

    __delattr__ = __setattr__

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and other._list_fields() == self._list_fields()

    def __hash__(self) -> int:
        return hash(self._list_fields())

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in self._list_fields())})"
        )
