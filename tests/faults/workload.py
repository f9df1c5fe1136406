"""The project that the harness runs, and its items. An item's payload is the plan of what becomes of it."""

import json
import shutil
from dataclasses import asdict
from pathlib import Path

from maestro_queues.queues.item import NewItem

MAX_RETRIES = 2
FOR_EVER = 1000

_QUEUE = """
[queues.{name}]
performer = "{name}.bpmn"
handlers = "handlers.py"
concurrency = 6
max_retries = {retries}
retry_delay = "0.1s"
"""
# What a step does instead of its work, with for how many attempts (deliveries, for "defer") it may keep that up.
_TROUBLES = {"defer": [1, 1, 2], "raise": [1, 1, MAX_RETRIES + 1], "refuse": [1, FOR_EVER], "hang": [1]}


def write_project(folder, lease, performers):
    """One queue for each performer. The last has `max_running`."""
    queues = "".join(_QUEUE.format(name=each.name, retries=MAX_RETRIES) for each in performers)
    (folder / "maestro.toml").write_text(f'lease = "{lease}s"\nshutdown_grace = "0.1s"\n{queues}max_running = 8\n')
    for performer in performers:
        (folder / f"{performer.name}.bpmn").write_bytes(performer.diagram)
    (folder / "steps.json").write_text(json.dumps([asdict(step) for each in performers for step in each.steps]))
    shutil.copy(Path(__file__).with_name("handlers.py"), folder)


def plan_items(count, performers, random, slowness):
    """Each item, with its performer. The last performer, being slow, gets few."""
    chosen = random.choices(performers, [*[6] * (len(performers) - 1), 1], k=count)
    return [
        (performer, NewItem(reference=f"R{number}", specific_data=_plan(performer, random, slowness)))
        for number, performer in enumerate(chosen)
    ]


def _plan(performer, random, slowness):
    # Some lines are equal, and each is still an effect of its own.
    lines = random.choices("abc", k=random.randint(1, 3))
    troubles = [_trouble(performer, lines, random) for _ in range(random.choices([0, 1, 2], [78, 18, 4])[0])]
    abandoned = random.random() < 0.04
    return {
        "seconds": slowness + (0.1 if abandoned else random.choices([0, 0.005, 0.1], [50, 48, 2])[0]),
        "lines": lines,
        "waits": random.random() < 0.05,
        "troubles": troubles,
        "abandoned_at": random.choice(performer.steps).id if abandoned else None,
    }


def _trouble(performer, lines, random):
    step = random.choice([step for step in performer.steps if not step.always])
    [does] = random.choices(list(_TROUBLES), [4, 4, 4, step.has_timeout])
    line = random.choice(lines) if step.loop else None
    return {"step": step.id, "line": line, "does": does, "times": random.choice(_TROUBLES[does])}
