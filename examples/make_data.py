"""Writes the made-up files that the guides use into data/, as `deniable examples` does."""

from deniable.examples import write_examples

write_examples()
