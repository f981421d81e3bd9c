"""Randomized response: surveys and flipped conversions."""
