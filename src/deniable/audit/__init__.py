"""Measures a randomizer's privacy loss from outside, by attacking its reports."""

from deniable.audit.auditing import audit

__all__ = ["audit"]
