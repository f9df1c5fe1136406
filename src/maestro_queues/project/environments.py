"""`[env.NAME]` sections, each of which is laid over the rest of maestro.toml."""

import re
from typing import Any

from maestro_queues.errors import did_you_mean
from maestro_queues.project.secrets import is_secret_table

ENVIRONMENT_VARIABLE = "MAESTRO_QUEUES_ENV"

Table = dict[str, Any]

# It names a folder, also where letter case does not tell folders apart.
_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,39}")
_DIAGRAM_KEYS = {"queues": "performer", "dispatchers": "diagram"}


def environments_of(sections: Any) -> dict[str, Table]:
    """Checks the value of the key `env`. Raises ValueError."""
    if not isinstance(sections, dict) or not all(isinstance(each, dict) for each in sections.values()):
        raise ValueError("env: write a section for each environment, such as [env.staging].")
    for name in sections:
        if not _NAME.fullmatch(name):
            raise ValueError(f"env.{name}: an environment's name has up to 40 small letters, digits, - and _.")
    return sections


def overridden(base: Table, name: str, section: Table) -> Table:
    """`base` has been validated, and `section` has not. Raises ValueError."""
    base = dict(base)
    bindings = _table(section, "bindings")
    for kind, diagram_key in _DIAGRAM_KEYS.items():
        known = base.get(kind, {})
        for key, settings in _table(section, kind).items():
            if key not in known and not (isinstance(settings, dict) and diagram_key in settings):
                raise ValueError(f"env.{name}.{kind}: there is no [{kind}.{key}].{did_you_mean(key, known)}")
        # A queue's own binding would otherwise win, and staging would call the real system.
        base[kind] = {
            key: each | {"bindings": {k: v for k, v in each.get("bindings", {}).items() if k not in bindings}}
            for key, each in known.items()
        }
    return _merged(base, section)


def _table(section: Table, key: str) -> Table:
    found = section.get(key)
    return found if isinstance(found, dict) else {}


def _merged(base: Table, over: Table) -> Table:
    """A binding or a secret is replaced whole. Any other table keeps the keys that are not named."""
    merged = base | over
    for key, new in over.items():
        old = base.get(key)
        if isinstance(old, dict) and isinstance(new, dict):
            if key == "bindings":
                merged[key] = old | new
            elif not is_secret_table(new):
                merged[key] = _merged(old, new)
    return merged
