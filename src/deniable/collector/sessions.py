"""Sign-ins to the dashboard. The database holds only a digest of each, which a new token makes worthless."""

import hashlib
import hmac
import secrets
from datetime import timedelta

from sqlalchemy import delete, insert, select

from deniable.collector.service import Collector
from deniable.collector.storage.schema import admin_sessions
from deniable.collector.tokens import name_issuer

_LIFETIME = timedelta(days=1)  # after the day of signing in


def open_session(collector: Collector) -> str:
    secret = secrets.token_hex(32)
    session = {
        "digest": _digest(collector, secret),
        "last_day": collector.clock().date() + _LIFETIME,
        "issuer": name_issuer(collector.token.digest() or ""),
    }
    with collector.database.writing() as connection:
        connection.execute(insert(admin_sessions), session)
    return secret


def is_open(collector: Collector, secret: str) -> bool:
    query = select(admin_sessions.c.last_day).where(admin_sessions.c.digest == _digest(collector, secret))
    with collector.database.reading() as connection:
        last_day = connection.scalar(query)
    return last_day is not None and collector.clock().date() <= last_day


def close_session(collector: Collector, secret: str) -> None:
    digest = _digest(collector, secret)
    with collector.database.writing() as connection:
        connection.execute(delete(admin_sessions).where(admin_sessions.c.digest == digest))


def derive_form_token(secret: str) -> str:
    """What a form must send back, and another site cannot know."""
    return hmac.new(secret.encode(), b"form", hashlib.sha256).hexdigest()


def _digest(collector: Collector, secret: str) -> str:
    return hmac.new(secret.encode(), (collector.token.digest() or "").encode(), hashlib.sha256).hexdigest()
