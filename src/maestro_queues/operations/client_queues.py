"""Queues that clients make. Their schemas come from outside, and are held to what is cheap to check."""

import re
import shlex
from typing import Any

from pydantic import TypeAdapter, ValidationError

from maestro_queues import jsondata
from maestro_queues.errors import Conflict, Invalid
from maestro_queues.project.folder import SETTINGS_FILE, Project
from maestro_queues.project.settings import Name
from maestro_queues.queues.contract import BadSchema
from maestro_queues.queues.declare import Declaration, declare_queue
from maestro_queues.queues.queue import Queue, find_queue
from maestro_queues.queues.schema_patterns import linear_matcher
from maestro_queues.store.transaction import Transaction

_NAME = TypeAdapter(Name)
# A $ref to anywhere else could point at data, which nothing has checked as a schema.
_DEFINITION = re.compile(r"#/(\$defs|definitions)/([^/%~]+)")
_MOST_PARTS = 5000
# The cost of each can double with every level of nesting, or it changes what a $ref means.
_REFUSED = ("$dynamicRef", "$recursiveRef", "unevaluatedProperties", "unevaluatedItems", "patternProperties")


class QueueExists(Conflict):
    pass


class DeclaredInProject(Conflict):
    pass


def create_queue(tx: Transaction, wanted: Declaration) -> Queue:
    try:
        name = _NAME.validate_python(wanted.name)
    except ValidationError as error:
        raise Invalid("A queue's name has 1 to 100 characters, and no slash or control character.") from error
    if name != name.strip() or name in (".", ".."):
        raise Invalid("A queue's name cannot be only dots, or start or end with a space.")
    tx.lock("declare")
    if find_queue(tx, name) is not None:
        raise QueueExists(f"There is already a queue '{name}'.")
    return _declare(tx, wanted)


def change_queue(tx: Transaction, project: Project, queue: Queue, wanted: Declaration) -> Queue:
    if queue.origin != "api":
        require_undeclared(project, queue, "Change it there.")
        raise DeclaredInProject(
            f"The queue '{queue.name}' came from {SETTINGS_FILE}, which no longer has it. To change it, put it back."
        )
    return _declare(tx, wanted)


def require_undeclared(project: Project, queue: Queue, cure: str) -> None:
    """Raise unless a client made the queue, or this project has taken it out of its settings."""
    if queue.origin == "api":
        return
    if queue.project not in (None, project.name):
        raise DeclaredInProject(
            f"The queue '{queue.name}' belongs to the project '{queue.project}', and is changed or deleted only from "
            f'there. If this is that project, write project = "{queue.project}" at the top of {SETTINGS_FILE}.'
        )
    if project.find_queue(queue.name) is not None:
        raise DeclaredInProject(f"The queue '{queue.name}' is declared in {SETTINGS_FILE}. {cure}")
    if queue.project is None:
        raise DeclaredInProject(
            f"The queue '{queue.name}' came from some project's {SETTINGS_FILE} before owners were recorded. If it is "
            f"this one's, declare it again and run `maestro-queues queues adopt {shlex.quote(queue.name)}`. {cure}"
        )


def _declare(tx: Transaction, wanted: Declaration) -> Queue:
    jsondata.bounded(wanted.policy.model_dump(mode="json"), "the queue's settings")
    schemas = {name: getattr(wanted, name) for name in ("schema", "output_schema", "analytics_schema")}
    for name, schema in schemas.items():
        jsondata.bounded(schema, f"the {name}")
    try:
        # The cost first: checking a schema also tries it out.
        for name, schema in schemas.items():
            _check_cost(schema or {}, f"The {name}")
        wanted.check()
    except (AttributeError, TypeError, ValueError, OverflowError) as error:
        # A keyword holds a value of the wrong type, where nothing has checked that yet.
        raise BadSchema(f"A schema of this queue cannot be read: {error}") from error
    return declare_queue(tx, wanted)


def _check_cost(schema: dict[str, Any], what: str) -> None:
    """Follows every $ref, so that a schema which is recursive, or small but vast once unfolded, runs out of room."""
    cure = f"Simplify it, or declare the queue in {SETTINGS_FILE}."
    has_references = '"$ref":' in jsondata.dumps(schema)
    pending: list[tuple[Any, int]] = [(schema, 0)]
    for _ in range(_MOST_PARTS):
        if not pending:
            return
        part, depth = pending.pop()
        if depth > jsondata.MAX_DEPTH:
            break
        pending += [(inner, depth + 1) for inner in _inner_schemas(part)]
        if isinstance(part, dict):
            # An inner id changes what a $ref means, unless it is only a fragment.
            ids = [word for word in ("$id", "id") if has_references and not str(part.get(word)).startswith("#")]
            refused = [word for word in (*_REFUSED, *((*ids, "$schema") if depth else ())) if word in part]
            if refused:
                raise BadSchema(f"{what} uses {refused[0]}, which a schema sent over HTTP may not. {cure}")
            if "pattern" in part and linear_matcher(part["pattern"]) is None:
                raise BadSchema(f"{what} has a pattern with look-arounds or back-references, or a vast one. {cure}")
            if "$ref" in part:
                target = _DEFINITION.fullmatch(part["$ref"])
                if target is None or target[2] not in schema.get(target[1], ()):
                    raise BadSchema(f"{what} has a $ref that is not #/$defs/ and the name of a definition. {cure}")
                pending.append((schema[target[1]][target[2]], depth + 1))
    raise BadSchema(f"{what} is recursive, or has more than {_MOST_PARTS:,} parts once unfolded. {cure}")


def _inner_schemas(part: Any) -> list[Any]:
    if not isinstance(part, dict):
        return part if isinstance(part, list) else []
    by_name = ("properties", "dependencies", "dependentSchemas")
    whole = ("items", "prefixItems", "additionalItems", "contains", "additionalProperties", "propertyNames")
    combined = ("allOf", "anyOf", "oneOf", "not", "if", "then", "else", "extends", "type", "disallow")
    named = [inner for word in by_name if isinstance(part.get(word), dict) for inner in part[word].values()]
    return [inner for inner in (*named, *map(part.get, whole + combined)) if isinstance(inner, (dict, list))]
