"""A project whose handlers read and attach files, as each item's `case` asks."""

from contextlib import contextmanager

from maestro_queues.api.app import create_app
from maestro_queues.console.mount import mount_console
from maestro_queues.project.folder import load_project
from maestro_queues.runtime.workspace import Workspace
from tests.api.server import serving
from tests.engine import diagrams as d

PNG = bytes.fromhex(
    "89504e470d0a1a0a0000000d49484452000000010000000108060000001f15c489"
    "0000000d49444154789c63f8cfc0f01f00050001ff89993d1d0000000049454e44ae426082"
)

_SETTINGS = """
[queues.work]
performer = "work.bpmn"
handlers = "handlers.py"
max_retries = 1
retry_delay = "0s"
retention = "1d"
archive = "archive"

[queues.payroll]
performer = "review.bpmn"
sensitive = ["iban"]

[queues.outside]
sensitive = ["iban"]
max_retries = 1
retry_delay = "0s"
RATE

[queues.next]

[dispatchers.load]
diagram = "load.bpmn"
queue = "work"
source = "inbox/rows.csv"
settle = "0s"
attach = "PDF"
"""
_HANDLERS = """
from maestro_queues import handler, success

@handler("post", idempotent=True, isolated=ISOLATED)
def post(task):
    case = task.item.specific_data.get("case")
    if case == "flaky":
        seen = task.attachments["screen.png"].read_text() if task.item.attempt > 1 else None
        task.attach("screen.png", f"attempt {task.item.attempt}".encode())
        if seen is None:
            raise RuntimeError("The page did not load")
        return success({"seen": seen})
    if case == "bad name":
        task.attach("../up.txt", b"x")
    return success({name: file.read_text() for name, file in task.attachments.items()})
"""


def write_project(folder, top="", isolated=False, rate=None):
    ignored = d.tag("documentation", "lint-ignore missing-mark: errors fail the item")
    review = d.typed("Actions.HITL", inputs={"HitlTaskArguments": {"to": "=vars.queueItem.iban"}})
    for name, text in {
        "maestro.toml": top + _SETTINGS.replace("RATE", f"rate_limit = {rate!r}" if rate else ""),
        "handlers.py": _HANDLERS.replace("ISOLATED", str(isolated)),
        "work.bpmn": d.process(ignored, "start > post > set_successful > end"),
        "review.bpmn": d.process(
            ignored, "start > review > set_successful > end", d.node("userTask", "review", review)
        ),
        "load.bpmn": d.process("start > fetch_source > bulk_add > end"),
        "inbox/rows.csv": "reference,pdf\n",
    }.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder


@contextmanager
def served(folder, database_url=None, **options):
    project = load_project(write_project(folder, **options))
    with Workspace(project, database_url, keep_stored_settings=False) as workspace:
        app = create_app(workspace)
        mount_console(app, workspace)
        with serving(workspace, app) as site:
            yield site


def stored(folder):
    return sorted(path.read_bytes() for path in (folder / ".maestro" / "attachments").glob("*/*"))
