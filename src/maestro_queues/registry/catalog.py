"""Looks templates up by type or by word."""

import re
from functools import cache
from pathlib import Path

from maestro_queues.bundled import bundled
from maestro_queues.errors import NotFound, did_you_mean
from maestro_queues.registry.template import Template, read_template

_TRIGGER = """\
a performer's start is bare. Draw a plain start event:

  <bpmn:startEvent id="start" />

and attach the diagram to its queue in maestro.toml:

  [queues.orders]
  performer = "performer.bpmn"

The queue then starts one instance for each item, with the payload in queueItem. No step fetches the next item."""

_MARKS = """\
marks are bare. Draw a service task with no uipath: payload, and give it one of these ids or names:

  <bpmn:serviceTask id="set_successful" />  reads itemOutput and itemAnalytics
  <bpmn:serviceTask id="set_failed" />      reads failureType, failureReason and failureDetail
  <bpmn:serviceTask id="postpone" />        reads postponeUntil and postponeDeadline

Files that already use Orchestrator.SetTransactionStatus or Orchestrator.PostponeTransactionItem run as they are."""

# These types are guessed at under many names, so they are told by what the name says.
_BARE = {
    r"^trigger$|(queue|item).*(trigger|start)|get.*(queue|transaction|next)item": _TRIGGER,
    r"(transaction|item)status|postpone|^(orchestrator)?(mark|set(success|fail))": _MARKS,
}


class BareNode(NotFound):
    """The node asked for is drawn with no payload, so it has no template. The message says how to draw it."""


def list_templates() -> list[Template]:
    return [_read(path) for path in _files().values()]


def search_templates(words: str) -> list[Template]:
    """The templates that mention every word, those that have them in their type or label first."""
    wanted = words.casefold().split()

    def mention(*texts: str) -> bool:
        return all(word in " ".join(texts).casefold() for word in wanted)

    found = [each for each in list_templates() if mention(each.type, each.label, each.description, *each.keywords)]
    return sorted(found, key=lambda each: not mention(each.type, each.label))


def find_template(type: str) -> Template | None:
    """The template of exactly this type. Only its own file is read."""
    return _read(_files()[type]) if type in _files() else None


def get_template(type: str) -> Template:
    """Like `find_template`, but letter case and the prefix may be left out, and a miss is explained."""
    for name, path in _files().items():
        if type.strip().casefold() in (name.casefold(), name.partition(".")[2].casefold()):
            return _read(path)
    if advice := bare_advice(type):
        raise BareNode(advice)
    cure = did_you_mean(type, _files()) or " See what there is with: maestro-queues registry list"
    raise NotFound(f"The registry has no type '{type}'.{cure}")


def bare_advice(words: str) -> str | None:
    """How to draw the trigger or the mark that the words ask for, if they ask for one."""
    letters = re.sub("[^a-z]", "", words[:200].casefold())
    advice = next((advice for pattern, advice in _BARE.items() if re.search(pattern, letters)), None)
    return advice and f"There is no template for '{words}': {advice}"


@cache
def _files() -> dict[str, Path]:
    return {path.stem: path for path in sorted(bundled("registry").glob("*.toml"), key=lambda path: path.stem)}


@cache
def _read(path: Path) -> Template:
    return read_template(path)
