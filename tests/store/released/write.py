"""Run with release 0.1.0 on the path: leave every kind of unfinished work in a database, and die in mid-step."""

import json
import os
import signal
import sys
import threading
import time
from pathlib import Path

from maestro_queues import access, queues, runtime
from maestro_queues.testing.maestro import Maestro
from maestro_queues.worker.worker import Worker

folder, url = Path(sys.argv[1]), sys.argv[2]
kinds = json.loads((folder / "kinds.json").read_text())
maestro = Maestro(folder, url)
database, outside = maestro.workspace.database, maestro.workspace.queue("outside")


def add(queue, references):
    return {each: maestro.add(queue, {"text": "ação", "lines": list("abc")}, reference=each) for each in references}


def start(tx, name):
    runtime.start_dispatcher(tx, next(each for each in maestro.deployments if each.name == name), trigger="schedule")


items = add("work", kinds["work"])
maestro.add("outside", reference="claimed")
for name in ("reviewed", "paced"):
    maestro.dispatch(name)
maestro.drain()

# Take those that wait several times part of their way.
with database.write() as tx:
    queues.succeed(tx, outside, queues.claim_next(tx, outside, reference="child-a"), output={"n": "a"})
maestro.complete(maestro.tasks(items["parallel_loop"])[1])
maestro.send("note")
maestro.advance(minutes=61)
maestro.drain()

# No worker carries these on: the one below serves only what it is killed in.
maestro.complete(items["answered"], "Approve", got="before")
maestro.send("delivered", {"got": "before"})
maestro.send("early", {"got": "before"})
add("work", ["new"])
add("cut", kinds["cut"])
with database.write() as tx:
    start(tx, "ready")
    start(tx, "killed")
    token = access.create_token(tx, "robot", access.Role.ROBOT).secret
    claim = queues.claim_next(tx, outside, reference="claimed")
print(json.dumps({"token": token, "item": claim.item.id, "claim": claim.token}), flush=True)

worker = Worker(maestro.workspace, [each for each in maestro.deployments if each.name in ("cut", "killed")])
threading.Thread(target=worker.run, daemon=True).start()
# Four steps hang, and one loop has had a round before that.
while sum(json.loads(line)[1].startswith("cut_") for line in (folder / "calls").read_text().splitlines()) < 5:
    time.sleep(0.02)
os.kill(os.getpid(), signal.SIGKILL)
