"""Measure a population while each person in it can deny their own answer."""

from importlib import import_module
from types import ModuleType

from .mechanisms.errors import InputError

__version__ = "0.1.0"
__all__ = ["InputError"]


def __getattr__(name: str) -> ModuleType:
    # Loaded on first use, so that an app which imports only the client never loads NumPy.
    if name in ("survey", "rappor", "collection", "client", "audit"):
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
