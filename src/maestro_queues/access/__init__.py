"""Tokens, their roles, and the queues that they are limited to."""

from maestro_queues.access.principal import Forbidden, Principal
from maestro_queues.access.roles import Right, Role, roles_with
from maestro_queues.access.tokens import (
    Issued,
    Token,
    TokenExists,
    Unauthenticated,
    UnknownToken,
    create_token,
    list_tokens,
    principal_of,
    revoke_token,
    verify_token,
)

__all__ = [
    "Forbidden",
    "Issued",
    "Principal",
    "Right",
    "Role",
    "Token",
    "TokenExists",
    "Unauthenticated",
    "UnknownToken",
    "create_token",
    "list_tokens",
    "principal_of",
    "revoke_token",
    "roles_with",
    "verify_token",
]
