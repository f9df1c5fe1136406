"""Which of a row's columns or keys hold its reference, priority, deadline and postponement."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date

from maestro_queues.errors import Invalid, did_you_mean
from maestro_queues.intake.names import Control, control_named
from maestro_queues.intake.problems import quoted
from maestro_queues.project.field_names import fold
from maestro_queues.sentences import Sentence, public

_PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
_TODAY = "today"
_ALL: tuple[Control, ...] = ("reference", "priority", "deadline", "postpone")


@dataclass(frozen=True, kw_only=True, slots=True)
class Controls:
    names: Mapping[Control, str]
    template: tuple[str, ...] = ()
    """A reference built from columns: literal text and column names, alternating."""

    @property
    def has_reference(self) -> bool:
        return bool(self.template) or "reference" in self.names

    def build_reference(self, text_of: Callable[[str], str]) -> str:
        parts = list(self.template)
        for position in range(1, len(parts), 2):
            name = parts[position]
            parts[position] = text_of(name)
            if not parts[position]:
                raise Invalid(f"{name}: it is empty, and the reference is built from it.")
        return "".join(parts)


def mapped_names(mapping: Mapping[Control, str]) -> list[str]:
    return [name for target in mapping.values() if target for name in _PLACEHOLDER.findall(target) or [target]]


def find_controls(
    names: Sequence[str], mapping: Mapping[Control, str], today: date, *, sparse: bool = False
) -> Controls:
    """Match a header to the settings. `sparse` is for JSON objects, which leave out keys that have no value."""
    spellings = {fold(name): name for name in names}

    def match(wanted: str) -> str | None:
        return wanted if wanted in names else spellings.get(fold(wanted))

    found: dict[Control, str] = {}
    template: list[str] = []
    taken = {match(name) for name in mapping.values()}
    for control in _ALL:
        target = mapping.get(control)
        if target == "":
            continue
        if target is not None:
            parts = _PLACEHOLDER.split(target) if control == "reference" else [target]
            is_template = len(parts) > 1
            if is_template and match(_TODAY) is None:
                parts = _PLACEHOLDER.split(target.replace(f"{{{_TODAY}}}", today.isoformat()))
            wanted = parts[1::2] if is_template else parts
            matches = [name for name in map(match, wanted) if name is not None]
            if len(matches) == len(wanted):
                if not is_template:
                    found[control] = matches[0]
                else:
                    parts[1::2] = matches
                    template = parts
                continue
            # Another column in its place would give the same work a second reference.
            if control == "reference" or not (sparse or any(control_named(name) == control for name in names)):
                missing = next(name for name in wanted if match(name) is None)
                problem = public(
                    f"there is no column {quoted(missing)} for the {control}.{did_you_mean(missing, names)}"
                )
                raise Invalid(Sentence("{problem} The columns are {names}.", problem=problem, names=list_names(names)))
        usual = [name for name in names if control_named(name) == control and name not in taken]
        if len(usual) > 1:
            raise Invalid(
                f"both {quoted(usual[0])} and {quoted(usual[1])} could be the {control}. "
                f"Choose with --column {control}=NAME (columns in maestro.toml)."
            )
        if usual:
            found[control] = usual[0]
    return Controls(names=found, template=tuple(template))


def list_rows(rows: Sequence[int], most: int = 10) -> str:
    """Such as "row 2" or "rows 2, 3 and 7"."""
    if len(rows) == 1:
        return f"row {rows[0]}"
    last = str(rows[-1]) if len(rows) <= most else f"{len(rows) - most + 1:,} more"
    return f"rows {', '.join(map(str, rows[:-1][: most - 1]))} and {last}"


def list_names(names: Sequence[str]) -> str:
    return ", ".join(map(quoted, names[:12])) + (f" and {len(names) - 12} more" if len(names) > 12 else "")
