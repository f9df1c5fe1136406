"""A served project with a sensitive value planted wherever one can be stored.

The queue `salaries` has sensitive fields. The queue `orders` has none, but its performer adds to `salaries` and waits.
Nor has `letters`, to which the performer of `salaries` adds.
"""

import json
from contextlib import contextmanager

from maestro_queues.api.app import create_app
from maestro_queues.console.mount import mount_console
from maestro_queues.store.clock import Clock
from maestro_queues.testing import Maestro
from tests.api.server import ok, serving
from tests.engine import diagrams as d

GUARDED, OPEN = "salaries", "orders"
PLACES = (
    *("payload", "reference", "output", "analytics", "failure", "log", "progress", "comment", "task", "edited"),
    *("step", "row", "duplicate", "header", "dispatcher", "pause", "childoutput", "childfailure", "twin"),
    *("late", "resolved", "answer", "decided", "attached", "unadded", "passed", "passedstep", "erased"),
)
SECRETS = {place: f"qz{place}7x" for place in PLACES}
PRIVATE = "only-in-the-guarded-queue"
"""Not sensitive, and never given to the other queue."""

SETTINGS = f"""
[queues.{GUARDED}]
performer = "salaries.bpmn"
handlers = "handlers.py"
schema = "salary.json"
sensitive = ["iban"]
unique_reference = "active"
max_retries = 0
pause_after_failures = 1
retention = "30d"

[queues.{OPEN}]
performer = "orders.bpmn"
handlers = "handlers.py"
max_retries = 0

[queues.letters]

[dispatchers.to-both]
diagram = "to-both.bpmn"
queue = "{OPEN}"
handlers = "handlers.py"

[dispatchers.from-file]
diagram = "from-file.bpmn"
queue = "{GUARDED}"
source = "rows.txt"

[[alerts]]
on = ["item.successful", "item.failed", "item.in_doubt", "queue.paused", "dispatch.faulted", "task.opened"]
notify = {{ file = "no-such-file" }}

[dispatchers.from-code]
diagram = "from-code.bpmn"
queue = "{GUARDED}"
handlers = "handlers.py"
"""

HANDLERS = f"""
from maestro_queues import BusinessError, TechnicalError, handler, success

SECRETS = {SECRETS!r}

@handler("look_up", once=True)
def look_up(task):
    task.log(f"Found {{SECRETS['step']}}")
    return {{"iban": SECRETS["step"]}}

@handler("prepare", idempotent=True)
def prepare(task):
    case = task.item.specific_data["case"]
    if case == "passed":
        return {{"found": {{"iban": SECRETS["passedstep"]}}}}
    if case in SECRETS:
        return {{"found": {{"iban": SECRETS[case]}}}}

@handler("pay", idempotent=True)
def pay(task):
    case, others = task.item.specific_data["case"], task.item.specific_data.get("more", {{}}).get("iban", {{}})
    if case == "paid":
        task.log(f"Paying {{others['log']}}")
        task.progress(f"Paying {{others['progress']}}")
        return {{"itemOutput": {{"iban": SECRETS["output"]}}, "itemAnalytics": {{"iban": SECRETS["analytics"]}}}}
    if case == "childoutput":
        return success({{"iban": SECRETS[case], "memo": f"to {{SECRETS[case]}}"}})
    raise (TechnicalError if case == "pause" else BusinessError)(f"The account {{SECRETS[case]}} is closed")

@handler("tell", idempotent=True)
def tell(task):
    task.log(f"Got {{task.vars['itemOutput']}}")

@handler("query", idempotent=True)
def query(task):
    task.log(f"Read {{SECRETS['dispatcher']}}")
    raise ValueError(f"Bad row {{SECRETS['dispatcher']}}")

@handler("read_both", idempotent=True)
def read_both(task):
    task.log(f"Read {{SECRETS['unadded']}}")
    raise ValueError(f"Bad row {{SECRETS['unadded']}}")
"""

_NO_FAILURE_MARK = d.tag("documentation", "lint-ignore missing-mark: errors fail the item")
_REVIEW = d.typed("Actions.HITL", inputs={"HitlTaskArguments": {"to": "=vars.queueItem.iban"}})


_CHILD = {"Reference": "=vars.queueItem.child", "SpecificContent": {"case": "=vars.queueItem.case"}}
_LETTER = {
    "Reference": '="to " + vars.queueItem.iban',
    "SpecificContent": {"iban": "=vars.queueItem.iban", "account": "=vars.found.iban"},
}


def _add(id, type, queue=GUARDED, item=_CHILD):
    context, outputs = {"queueName": queue}, {"itemOutput": "=result"}
    return d.node("sendTask", id, d.typed(type, context=context, inputs={"ItemData": item}, outputs=outputs))


FILES = {
    "maestro.toml": SETTINGS,
    "handlers.py": HANDLERS,
    "salary.json": json.dumps({"type": "object", "properties": {"amount": {"type": "number"}, "case": {}, "iban": {}}}),
    "rows.txt": '[{"reference": "a",',
    "from-file.bpmn": d.process("start > fetch_source > bulk_add > end"),
    "from-code.bpmn": d.process("start > query > bulk_add > end"),
    "to-both.bpmn": d.process("start > read_both > bulk_add > add > end", _add("add", "Orchestrator.CreateQueueItem")),
    "salaries.bpmn": d.process(
        _NO_FAILURE_MARK,
        "start > look_up > prepare > gate > pay > set_successful > end",
        d.job("look_up"),
        d.gateway("exclusive", "gate", default="pay"),
        d.flow("gate", "review", '=vars.queueItem.case == "review"'),
        d.node("userTask", "review", _REVIEW),
        "review > set_successful",
        d.flow("gate", "write", '=vars.queueItem.case == "passed"'),
        _add("write", "Orchestrator.CreateQueueItem", "letters", _LETTER),
        "write > set_successful",
    ),
    "orders.bpmn": d.process(
        _NO_FAILURE_MARK,
        "start > gate > ask > tell > set_successful > end",
        d.gateway("exclusive", "gate", default="ask"),
        d.flow("gate", "add", '=vars.queueItem.case == "twin"'),
        "add > tell",
        _add("ask", "Orchestrator.CreateAndWaitForQueueItem"),
        _add("add", "Orchestrator.CreateQueueItem"),
    ),
}


class StoppableClock(Clock):
    stopped_at = None

    def now(self, connection):
        return self.stopped_at or super().now(connection)


@contextmanager
def planted(folder, database_url):
    """Its clock stands still, so that two answers differ only if the requests make them."""
    for name, text in FILES.items():
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    with Maestro(folder, database_url, clock=StoppableClock()) as maestro:
        app = create_app(maestro.workspace)
        mount_console(app, maestro.workspace)
        with serving(maestro.workspace, app) as site:
            _plant(maestro, site)
            maestro.clock.stopped_at = maestro.now
            yield site


def _plant(maestro, site):
    admin, s = site.client(), SECRETS
    odata = site.client(prefix="/odata")

    def add(reference, case, **payload):
        return maestro.add(GUARDED, {"case": case, **payload}, reference=reference)

    def upload(text, **options):
        files = {"file": ("rows.csv", text.encode())}
        return admin.post(f"/queues/{GUARDED}/uploads", files=files, params=options)

    def left_in_doubt(reference):
        """An outside performer has the item when it is abandoned."""
        item = add(reference, "paid")
        claim = ok(admin.post(f"/queues/{GUARDED}/claim", json={"reference": reference}))
        assert maestro.act(item, "abandon").in_doubt
        return item, claim["token"]

    late, token = left_in_doubt("late")
    output = {"iban": s["late"], "memo": f"to {s['late']}"}
    assert admin.post(f"/items/{late.id}/succeed", json={"token": token, "output": output}).status_code == 409
    resolved, _ = left_in_doubt("resolved")
    maestro.act(resolved, "resolve", done=True, result={"iban": s["resolved"], "memo": f"to {s['resolved']}"})

    quoted = {place: s[place] for place in ("log", "progress", "comment")}
    paid = add(PRIVATE, "paid", iban=s["payload"], memo=f"to {s['payload']}", more={"iban": quoted})
    add(f"pay {s['reference']}", "failure", iban=s["reference"])
    add("sampled", "failure")
    reviewed = add("reviewed", "review", iban=s["task"])
    # A task's approvers may open its item's files, so only the other holds a secret.
    for item, name, text in ((paid, f"{s['payload']}.txt", s["attached"]), (reviewed, "scan.txt", "for approvers")):
        ok(admin.post(f"/items/{item.id}/attachments", files={"file": (name, text.encode())}), 201)
    decided = add("decided", "review", iban=s["decided"])
    add("twin", "review", iban=s["twin"])
    for case, child in (("childoutput", "c1"), ("childfailure", "c2"), ("twin", "twin"), ("review", "c3")):
        maestro.add(OPEN, {"case": case, "child": child}, reference=f"order {child}")
    add("passed", "passed", iban=s["passed"])
    maestro.add(OPEN, {"case": "erased", "child": "c4"}, reference="order c4")
    maestro.drain()
    maestro.act(maestro.items(GUARDED, reference="c4")[0], "erase")
    maestro.complete(decided, iban=s["answer"], memo=f"to {s['answer']}, not {s['decided']}")
    # A mistake in a handler above would only fail its item, and quietly plant less.
    for queue, reference, places in (
        (GUARDED, PRIVATE, ("step", "log", "output", "analytics")),
        (OPEN, "order c1", ("childoutput",)),
        (OPEN, "order twin", ("twin",)),
    ):
        [item] = maestro.items(queue, "successful", reference=reference)
        stored = str([item.output, item.analytics, maestro.logs(item)])
        assert [place for place in places if s[place] not in stored] == []
    assert s["childoutput"] in maestro.logs(maestro.items(OPEN, reference="order c1")[0])[0].message
    assert s["childfailure"] in maestro.items(OPEN, reference="order c2")[0].failure.reason
    add("last", "pause")
    maestro.drain()

    # The failed item's reference is taken again, so a retry is refused in words that quote it.
    add(f"pay {s['reference']}", "paid", iban=s["reference"])
    edited = add("edited", "paid", iban=s["edited"])
    ok(odata.put(f"/QueueItems({edited.id})", json={"SpecificContent": {"case": "paid", "iban": "other"}}))
    ok(odata.post("/QueueItemComments", json={"QueueItemId": paid.id, "Text": f"Is {s['comment']} right?"}), 201)
    add(f"again {s['duplicate']}", "paid", iban=s["duplicate"])
    for whole in ("per-item", "all-or-nothing"):
        rows = f"reference,iban,amount\nagain {s['duplicate']},{s['duplicate']},1\nshifted,1,{s['row']}\n"
        assert upload(rows, commit=whole).is_success
    ok(admin.post(f"/queues/{GUARDED}/sample-retries", json={"filter": {"reference": "sampled"}, "sample": 1}), 202)
    maestro.dispatch("from-code")
    maestro.dispatch("to-both")
    maestro.dispatch("from-file")
    (maestro.workspace.project.root / "rows.txt").write_text(f"{s['header']},{s['header']}\nRui,other\n")
    maestro.dispatch("from-file")
