"""The project that the harness runs, and its items. An item's payload is the plan of what becomes of it."""

import json
import shutil
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

from tests.faults import alerts, limits

MAX_RETRIES = 2
FOR_EVER = 1000
SECRET_NAME, SECRET = "FAULTS_HOOK_SECRET", "bm8gc2VjcmV0OiB0aGUgZmF1bHQgaGFybmVzcw=="
TELLS_SUCCESS = "q0"
"""The first queue, whose successes are alerts too."""

_PROJECT = """\
lease = "{lease}s"
shutdown_grace = "0.1s"
attachments = "attachments"
"""
_TARGET = """
[[alerts]]
name = "{name}"
on = {events}
queues = {queues}
webhook = "{url}"
secret = {{ env = "{secret}" }}
"""
_QUEUE = """
[queues.{name}]
performer = "{name}.bpmn"
handlers = "handlers.py"
concurrency = {concurrency}
max_retries = {retries}
retry_delay = "0.1s"
{limit}
"""
# What a step does instead of its work, with for how many attempts (deliveries, for "defer") it may keep that up.
_TROUBLES = {"defer": [1, 1, 2], "raise": [1, 1, MAX_RETRIES + 1], "refuse": [1, FOR_EVER], "hang": [1]}


class Plan(NamedTuple):
    queue: str
    steps: list
    payload: dict


def write_project(folder, lease, performers, receiver_url, *, limited=True):
    """One queue for each performer."""
    targets = {
        "troubles": ([alerts.FAILED, alerts.IN_DOUBT], [each.name for each in performers]),
        "successes": ([alerts.SUCCESSFUL], [performers[0].name]),
    }
    parts = [_PROJECT.format(lease=lease)]
    for name, (events, queues) in targets.items():
        parts.append(_TARGET.format(name=name, events=events, queues=queues, url=receiver_url, secret=SECRET_NAME))
    for each in performers:
        limit = limits.SETTINGS.get(each.name, "") if limited else ""
        concurrency = 12 if each.has_one_step else 6
        parts.append(_QUEUE.format(name=each.name, concurrency=concurrency, retries=MAX_RETRIES, limit=limit))
        (folder / f"{each.name}.bpmn").write_bytes(each.diagram)
    (folder / "maestro.toml").write_text("".join(parts))
    (folder / "steps.json").write_text(json.dumps([asdict(step) for each in performers for step in each.steps]))
    shutil.copy(Path(__file__).with_name("handlers.py"), folder)


def plan_items(count, generated, one_step, random, *, share, slowness):
    """Plans by reference. `share` of the items go to the `generated` performers, whose last is slow and gets few."""
    weights = [*[6] * (len(generated) - 1), 1]
    weights = [*(share * weight / sum(weights) for weight in weights), 1 - share]
    return {
        f"R{number}": Plan(performer.name, performer.steps, _payload(performer, random, slowness))
        for number, performer in enumerate(random.choices([*generated, one_step], weights, k=count))
    }


def _payload(performer, random, slowness):
    # Some lines are equal, and each is still an effect of its own.
    lines = random.choices("abc", k=random.randint(1, 3))
    # Most items have one step, and operators must keep up with them.
    rarity = 20 if performer.has_one_step else 1
    [troubles] = random.choices([0, 1, 2], [100 * rarity - 22, 18, 4])
    abandoned = random.random() < 0.04 / rarity
    [seconds] = random.choices([0, 0.005, 0.1], [90, 9, 1] if performer.has_one_step else [50, 48, 2])
    return {
        "seconds": slowness + (0.1 if abandoned else seconds),
        "lines": lines,
        "waits": random.random() < 0.05,
        "troubles": [_trouble(performer, lines, random) for _ in range(troubles)],
        "abandoned_at": random.choice(performer.steps).id if abandoned else None,
        "is_large": random.random() < 0.2,
        "supplier": random.choice("uvwxyz"),
        "has_invoice": not performer.has_one_step and random.random() < 0.1,
    }


def _trouble(performer, lines, random):
    step = random.choice([step for step in performer.steps if not step.always])
    [does] = random.choices(list(_TROUBLES), [4, 4, 4, step.has_timeout])
    line = random.choice(lines) if step.loop else None
    return {"step": step.id, "line": line, "does": does, "times": random.choice(_TROUBLES[does])}
