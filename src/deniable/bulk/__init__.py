"""Packed bits, counts and the bulk randomizers. Like `mechanisms`, this code protects people."""
