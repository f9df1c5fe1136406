"""What each role may do."""

from enum import StrEnum


class Right(StrEnum):
    """Each value completes the sentence "this token may not ..."."""

    INBOX = "read human tasks"
    READ = "read queues"
    FEED = "add items, start dispatchers or send messages"
    PERFORM = "claim and mark items"
    DECIDE = "decide human tasks"
    OPERATE = "change items or queues"
    REASSIGN = "reassign human tasks"
    ADMINISTER = "manage queues or tokens"


class Role(StrEnum):
    VIEWER = "viewer"
    APPROVER = "approver"
    ROBOT = "robot"
    OPERATOR = "operator"
    ADMIN = "admin"

    def has(self, right: Right) -> bool:
        return right in _RIGHTS[self]


# An operator may not claim: a claim shows the sensitive fields.
_RIGHTS = {
    Role.VIEWER: {Right.INBOX, Right.READ},
    Role.APPROVER: {Right.INBOX, Right.DECIDE},
    Role.ROBOT: {Right.INBOX, Right.READ, Right.FEED, Right.PERFORM},
    Role.OPERATOR: {Right.INBOX, Right.READ, Right.FEED, Right.DECIDE, Right.OPERATE},
    Role.ADMIN: set(Right),
}


def roles_with(right: Right) -> list[Role]:
    return [role for role in Role if role.has(right)]
