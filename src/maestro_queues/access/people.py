"""People who sign in with the company's account, and what the mapping in maestro.toml gives them.

A person's name has an @, and is tied to the provider's account that first used it. No token may have that name, so a
name in a task or in the history means one holder. The mapping is applied on every request, to the groups that the
provider gave at the last sign-in.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from sqlalchemy import Row, insert, select, update

from maestro_queues.access.principal import Forbidden, Principal
from maestro_queues.access.roles import Role
from maestro_queues.access.tables import people, tokens
from maestro_queues.access.tokens import NAMES_LOCK, Unauthenticated, check_group, is_address, token_holders
from maestro_queues.errors import Invalid, NotFound, did_you_mean
from maestro_queues.jsondata import storable_text
from maestro_queues.project.settings import AccessMapping, Settings, SignInSettings
from maestro_queues.queues import history
from maestro_queues.queues.queue import list_queues
from maestro_queues.runtime.assignment import Membership, folded
from maestro_queues.sentences import Sentence, public
from maestro_queues.store.transaction import Transaction

_PRESENT = people.c.removed_at.is_(None)


class UnknownPerson(NotFound):
    pass


@dataclass(frozen=True, kw_only=True, slots=True)
class Account:
    """What the provider has vouched for."""

    subject: str
    name: str
    email: str | None
    groups: list[str]


@dataclass(frozen=True, kw_only=True, slots=True)
class Person:
    name: str
    provider_groups: list[str]
    signed_in_at: datetime
    principal: Principal | None
    """None if no mapping gives them access."""


def admit(tx: Transaction, settings: SignInSettings, account: Account) -> Principal | None:
    """Record a sign-in. None if no mapping matches: commit all the same, as that ends their other sessions too."""
    tx.lock(NAMES_LOCK)
    theirs = (people.c.issuer == settings.issuer, people.c.subject == account.subject)
    tx.execute(update(people).where(*theirs).values(provider_groups=account.groups))
    if not _matches(settings, account.groups):
        return None
    name = folded(account.name)
    if any(folded(holder.name) == name for holder in token_holders(tx)):
        raise Forbidden(f"A token is called '{account.name}'. An admin must revoke it before you can sign in.")
    known = tx.execute(select(people).where(people.c.folded_name == name, _PRESENT)).first()
    if known is not None and (known.issuer, known.subject) != (settings.issuer, account.subject):
        cure = f"An admin can free it with: maestro-queues people remove {account.name}"
        raise Forbidden(f"Another account has signed in as '{account.name}' before. {cure}")
    seen = {"email": account.email, "provider_groups": account.groups, "signed_in_at": tx.now}
    identity = {"name": account.name, "folded_name": name, "issuer": settings.issuer, "subject": account.subject}
    store = insert(people).values(identity) if known is None else update(people).where(people.c.id == known.id)
    principal = principal_of_person(tx, settings, tx.execute(store.values(seen).returning(people.c.id)).scalar_one())
    wording = "{name} signed in with the company's account, as {role}."
    history.record(tx, "signed_in", Sentence(wording, name=public(principal.name), role=principal.role), queue_id=None)
    return principal


def principal_of_person(tx: Transaction, settings: SignInSettings | None, person_id: int) -> Principal:
    """Raises once they have been removed, or no mapping gives them access."""
    row = tx.execute(select(people).where(people.c.id == person_id, _PRESENT)).first()
    principal = row and _principal(row, settings, _queue_ids(tx))
    if row is None or not principal:
        raise Unauthenticated("Sign in again.")
    return with_other_names(tx, principal)


def with_other_names(tx: Transaction, person: Principal) -> Principal:
    """Neither a change of name nor a token of their own lets someone decide twice."""
    own = people.alias()
    same_account = (own.c.id == person.person_id, own.c.issuer == people.c.issuer, own.c.subject == people.c.subject)
    former = tx.execute(select(people.c.name, people.c.email).where(*same_account))
    names = {folded(each) for row in former for each in row if each}
    held = tx.execute(select(tokens.c.name, tokens.c.email).where(tokens.c.email.is_not(None)))
    return replace(person, other_names=(*names, *(row.name for row in held if folded(row.email) in names)))


def list_people(tx: Transaction, settings: SignInSettings | None) -> list[Person]:
    queue_ids = _queue_ids(tx)
    return [
        Person(
            name=row.name,
            provider_groups=row.provider_groups,
            signed_in_at=row.signed_in_at,
            principal=_principal(row, settings, queue_ids),
        )
        for row in tx.execute(select(people).where(_PRESENT).order_by(people.c.folded_name))
    ]


def remove_person(tx: Transaction, name: str) -> None:
    """Their sessions end, and another account may take the name."""
    present = update(people).where(people.c.folded_name == folded(storable_text(name)), _PRESENT)
    removed = tx.execute(present.values(removed_at=tx.now).returning(people.c.name)).scalar()
    if removed is None:
        hint = did_you_mean(name[:254], tx.execute(select(people.c.name).where(_PRESENT)).scalars())
        raise UnknownPerson(f"Nobody called '{name:.254}' has signed in.{hint}")
    history.record(tx, "person_removed", Sentence("{name} was removed.", name=public(removed)), queue_id=None)


def require_token_name(settings: Settings, name: str) -> None:
    if settings.sign_in is not None and is_address(name):
        raise Invalid(
            f"With [sign_in], a name with an @ is a person's, so no token may be called '{name}'. "
            "Name the token otherwise, and give the address as its --email."
        )


def check_sign_in(tx: Transaction, settings: Settings, sign_in: SignInSettings) -> None:
    """Before a server starts: whatever would let a token pass for a person, or make a mapping give nothing."""
    for holder in token_holders(tx):
        if is_address(holder.name):
            cure = f"Run: maestro-queues token revoke {holder.name}"
            raise Invalid(f"With [sign_in], the token '{holder.name}' could pass for a person. {cure}")
    known = {*_queue_ids(tx), *map(str.casefold, settings.queues)}
    for mapping in sign_in.access:
        for group in mapping.groups:
            check_group(group)
        for queue in mapping.queues or ():
            if queue.casefold() not in known:
                raise Invalid(f"sign_in.access: there is no queue '{queue}'.{did_you_mean(queue, known)}")


def _matches(settings: SignInSettings, provider_groups: Collection[str]) -> list[AccessMapping]:
    return [mapping for mapping in settings.access if mapping.provider_group in provider_groups]


def _queue_ids(tx: Transaction) -> dict[str, int]:
    return {queue.name.casefold(): queue.id for queue in list_queues(tx)}


def _principal(row: Row[Any], settings: SignInSettings | None, queue_ids: Mapping[str, int]) -> Principal | None:
    """Two mappings never add up to more than each gives: a role and a group count only in their own queues."""
    if settings is None or row.issuer != settings.issuer or not (matches := _matches(settings, row.provider_groups)):
        return None

    def scope(*mappings: AccessMapping) -> frozenset[int] | None:
        if any(mapping.queues is None for mapping in mappings):
            return None
        names = {name.casefold() for mapping in mappings for name in mapping.queues or ()}
        return frozenset(queue_ids[name] for name in names & queue_ids.keys())

    role = matches[0].role
    return Principal(
        token_id=0,
        person_id=row.id,
        name=row.name,
        email=row.email,
        role=Role(role),
        queue_ids=scope(*(mapping for mapping in matches if mapping.role == role)),
        groups=tuple(Membership(group, scope(mapping)) for mapping in matches for group in mapping.groups),
    )
