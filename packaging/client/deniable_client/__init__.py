"""Randomize answers on a person's own device, and deliver them to a collector."""

from .client import *  # noqa: F403
from .client import __all__ as __all__
