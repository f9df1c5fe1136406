"""Who stands behind a name."""

from collections.abc import Collection
from dataclasses import replace

from maestro_queues.access.principal import UNRESTRICTED, Principal
from maestro_queues.access.tokens import check_group, token_named
from maestro_queues.errors import Invalid
from maestro_queues.runtime.assignment import Membership, folded, names_in
from maestro_queues.store.transaction import Transaction


def in_the_name_of(tx: Transaction, name: str, groups: Collection[str] = ()) -> Principal:
    """For whoever can open the database, and so is believed. The name brings the groups that its holder has."""
    if len(name) > 254 or not name.isprintable() or names_in([name]) != {folded(name)}:
        raise Invalid("A decision is made in one name, of at most 254 characters and without any of , ; < >")
    holder = token_named(tx, name.strip()) or replace(UNRESTRICTED, name=name.strip())
    claimed = tuple(Membership(check_group(group)) for group in groups)
    return replace(UNRESTRICTED, name=holder.name, groups=holder.groups + claimed, other_names=holder.other_names)
