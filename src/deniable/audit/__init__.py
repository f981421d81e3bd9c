"""Measures a randomizer's privacy loss from outside, by attacking its reports."""

from deniable.audit.api import audit
from deniable.audit.result import Audit, Check

__all__ = ["Audit", "Check", "audit"]
