"""A project in which every text that a user can choose holds markup, with something to show on every page."""

import shutil
from contextlib import contextmanager
from pathlib import Path
from xml.sax.saxutils import escape

from maestro_queues.access.principal import MASKED
from maestro_queues.api.app import create_app
from maestro_queues.console.mount import mount_console
from maestro_queues.operations.comments import add_comment
from maestro_queues.operations.filters import ItemFilter
from maestro_queues.operations.sample_first import start_sample_retry
from maestro_queues.testing import Maestro
from tests.api.server import serving
from tests.console.visitor import sign_in

EXAMPLES = Path(__file__).parents[2] / "bpmn"
MARKUP = "<img src=x onerror=alert(1)>\"'&"
ODD_QUEUE = "<b>50% & más?#"
SECRET = "ACC-7265"

SETTINGS = f"""
timezone = "America/Sao_Paulo"

[queues.claims]
description = '''{MARKUP}'''
performer = "performer.bpmn"
handlers = "handlers.py"
schema = "claim.schema.json"
sensitive = ["account"]
retention = "30d"

[queues."{ODD_QUEUE}"]

[dispatchers.load-claims]
diagram = "dispatcher.bpmn"
queue = "claims"
source = "claims.json"
"""

HANDLERS = """
from maestro_queues import BusinessError, handler, success

@handler("per_item_action")
def pay(task):
    claim = task.item.specific_data
    task.log(f"Paying {claim['employee']} at {claim['account']}")
    if claim["lines"][0]["what"] == "closed":
        raise BusinessError(f"The account {claim['account']} is closed, says {claim['employee']}")
    return success({"paid": claim["employee"]})
"""


def claim(what="Lunch", amount=10):
    return {"employee": MARKUP, "account": SECRET, "lines": [{"what": what, "amount": amount, "receipt": True}]}


class Shop:
    def __init__(self, maestro, served):
        self.maestro, self.served, self.url = maestro, served, served.url

    def client(self, role="operator", queues=None, name=None):
        client = self.served.client(None, prefix="")
        assert sign_in(client, self.served.token(role, queues, name)).status_code == 303
        client.follow_redirects = True
        return client

    def add(self, reference, *facts):
        return self.maestro.add("claims", claim(*facts), reference=reference)

    def failed(self, count, prefix="BAD"):
        items = [self.add(f"{prefix}-{number}", "closed") for number in range(count)]
        self.maestro.drain()
        return items

    def fill(self):
        self.maestro.add(ODD_QUEUE, {MARKUP: [MARKUP, {MARKUP: None}]}, reference=MARKUP)
        self.add(f"paid {MARKUP}")
        self.add("waits", "Flight", 900)
        first, _ = self.failed(2, MARKUP)
        workspace = self.maestro.workspace
        with workspace.database.write() as tx:
            add_comment(tx, first.id, f"{MARKUP} {SECRET}")
        start_sample_retry(workspace.database, workspace.queue("claims"), ItemFilter(), reader=MASKED, sample=1)
        self.maestro.dispatch("load-claims")


@contextmanager
def shop_served(folder, database_url):
    shutil.copytree(EXAMPLES / "expenses", folder, ignore=shutil.ignore_patterns(".*", "__pycache__"))
    (folder / "maestro.toml").write_text(SETTINGS, encoding="utf-8")
    (folder / "handlers.py").write_text(HANDLERS)
    (folder / "claims.json").write_text('[{"reference": "=1+1", "employee": "<img src=x>"}]')
    diagram = folder / "performer.bpmn"
    diagram.write_text(diagram.read_text().replace("Pay the claim", escape(MARKUP, {'"': "&quot;"})))
    with Maestro(folder, database_url) as maestro:
        app = create_app(maestro.workspace)
        mount_console(app, maestro.workspace)
        with serving(maestro.workspace, app) as served:
            yield Shop(maestro, served)
