"""The made-up files that the guides use."""

from deniable.examples.api import write_examples

__all__ = ["write_examples"]
