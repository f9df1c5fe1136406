"""What each role may do."""

from enum import StrEnum


class Right(StrEnum):
    """Each value completes the sentence "this token may not ..."."""

    READ = "read queues"
    FEED = "add items, start dispatchers or send messages"
    PERFORM = "claim and mark items"
    OPERATE = "change items, queues or human tasks"
    ADMINISTER = "manage queues or tokens"


class Role(StrEnum):
    VIEWER = "viewer"
    ROBOT = "robot"
    OPERATOR = "operator"
    ADMIN = "admin"

    def has(self, right: Right) -> bool:
        return right in _RIGHTS[self]


# An operator may not claim: a claim shows the sensitive fields.
_RIGHTS = {
    Role.VIEWER: {Right.READ},
    Role.ROBOT: {Right.READ, Right.FEED, Right.PERFORM},
    Role.OPERATOR: {Right.READ, Right.FEED, Right.OPERATE},
    Role.ADMIN: set(Right),
}


def roles_with(right: Right) -> list[Role]:
    return [role for role in Role if role.has(right)]
