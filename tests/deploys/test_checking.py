"""`deploy check`, and both commands as the command line, the API and the console offer them."""

import json
import shutil

import pytest
from sqlalchemy import MetaData, select

from maestro_queues.api.app import create_app
from maestro_queues.cli.main import load_command
from maestro_queues.console.mount import mount_console
from maestro_queues.errors import Invalid, NotFound
from maestro_queues.store.connect import open_engine, parse_url
from tests.api.server import ok, serving
from tests.console.shop import Shop
from tests.console.visitor import follow, submit, text
from tests.engine import diagrams as d
from tests.engine import elements as e
from tests.runtime.projects import sqlite_only
from tests.store.freeze import FORMATS
from tests.store.test_formats import load

ASK = d.node("userTask", "ask")
FLOW = ("start > first > ask > pay > outcome_gate", ASK)
SECRET = "PT50000201231234567890154"


@pytest.fixture
def run(capsys):
    def run(name, *words, folder, url):
        code = load_command(name).main([*words, "--project", str(folder), "--database", url], standalone_mode=False)
        printed = capsys.readouterr().out
        return code, json.loads(printed) if "--json" in words else printed

    return run


def everything_in(url):
    engine, schema = open_engine(parse_url(url)), MetaData()
    with engine.connect() as connection:
        schema.reflect(connection)
        found = {name: set(connection.execute(select(table))) for name, table in schema.tables.items()}
    engine.dispose()
    return found


@pytest.mark.filterwarnings("ignore:.*expression-based index")
def test_a_database_of_the_first_release_is_checked_and_not_upgraded(database_url, tmp_path, own_imports, run):
    folder = shutil.copytree(FORMATS / "0001", tmp_path / "project")
    (folder / "maestro.toml").write_text((folder / "maestro.toml").read_text().replace("max_retries = 1", ""))
    place = {"folder": folder, "url": database_url}
    if database_url.startswith("sqlite"):
        with pytest.raises(NotFound, match="There is no database at"):
            run("deploy", "check", **place)
        assert [each.name for each in tmp_path.iterdir()] == ["project"]
    else:
        code, found = run("deploy", "check", "--json", **place)
        assert (code, found["new_queues"], everything_in(database_url)) == (0, ["work", "outside"], {})

    load(FORMATS / "0001", database_url)
    before = everything_in(database_url)
    for file in (folder / "performer.bpmn", folder / "handlers.py"):
        file.write_text(file.read_text().replace('"first"', '"begin"'))
    preview = run("instances", "migrate", "work", "--map", "first=begin", "--dry-run", "--json", **place)[1]
    assert (preview["moved"], preview["renamed"]) == (6, 3)
    code, found = run("deploy", "check", "--json", **place)
    assert (code, found["upgrades_from"], everything_in(database_url)) == (1, "0001", before)
    assert [(each["setting"], each["before"], each["after"]) for each in found["rules"]] == [("max_retries", 1, 0)]
    assert [(each["kind"], each["count"]) for each in found["findings"]] == [("repeated_step", 10), ("stranded", 7)]


def test_changed_rules_and_refused_items_are_named_and_no_value_is_quoted(site, run):
    old = site.deploy(*FLOW, settings='sensitive = ["note"]')
    site.finish(site.begin("done"))
    site.begin("failed", first="fail", iban=SECRET)
    items = [old.add("work", {"iban": f"{SECRET}{n}"}, reference=str(n)) for n in range(12)]
    old.add("work", {"iban": "short"}, reference="fits")
    old.advance(days=2)
    assert (site.check().findings, site.check().rules) == ([], [])

    schema = {"s.json": json.dumps({"properties": {"iban": {"maxLength": 10}}})}
    site.deploy(*FLOW, settings='schema = "s.json"\nretention = "1d"\n[queues.more]', files=schema)
    found = site.check()
    assert {each.setting: each.consequence for each in found.rules} == {
        "retention": "Workers will remove 2 finished items now.",
        "sensitive": "Every reader will see note.",
        "schema": None,
    }
    unfinished, failed = found.findings
    assert (unfinished.harm, unfinished.count, unfinished.item_ids) == (True, 12, [item.id for item in items[:10]])
    assert (failed.harm, failed.count, found.new_queues) == (False, 1, ["more"])
    code, printed = run("deploy", "check", folder=site.folder, url=old._url)
    assert code == 1 and "iban: " in printed and "and 2 more" in printed and SECRET not in printed


@sqlite_only
def test_whatever_a_waiting_instance_needs_and_the_folder_has_lost_is_named(site):
    def version(binding, step, settings="", **more):
        declared = d.tag("u:bindings", d.tag("u:binding", id=binding, name=binding, default="test.example"))
        main = (declared, "start > ask > call > post > outcome_gate", ASK, e.call("call", "Called"), *e.GATE)
        post = d.job("post", inputs={"to": f"=bindings.{binding}"})
        source = e.file(Main=(*main, post), Called=(f"start > {step} > end",))
        return site.deploy(source=source, settings=f'bindings = {{ {binding} = "erp.example" }}\n{settings}', **more)

    dispatcher = d.process("start > nap > fetch > end", d.catch("nap", d.timer("PT1H")))
    other = '[queues.other]\nperformer = "performer.bpmn"\nhandlers = "handlers.py"'
    old = version("erp", "pay", other, dispatcher=dispatcher, more="step('fetch')")
    site.begin()
    old.dispatch("load")
    old.add("other", reference="left")
    assert site.harm() == []

    version("ledger", "remit")
    messages = {(each.kind, each.name): each.message for each in site.check().findings if each.harm}
    assert messages.keys() == {
        ("unserved_queue", "other"),
        ("stranded", "work"),
        ("binding", "work"),
        ("stranded", "load"),
    }
    assert "'call/pay'" in messages["stranded", "work"] and "'erp'" in messages["binding", "work"]
    [dispatchers] = [each for each in site.check().findings if each.name == "load"]
    assert len(dispatchers.instance_ids) == 1 and dispatchers.cure.endswith("maestro-queues instances cancel ID")

    version("erp", "pay", other, dispatcher=dispatcher)
    [finding] = site.check().findings
    assert (finding.kind, finding.name) == ("cannot_start", "load") and "'fetch' has no handler" in finding.message
    with pytest.raises(Invalid, match="'load' is a dispatcher, whose instances cannot be moved"):
        site.maestro.migrate("load")


def test_a_binding_that_is_dropped_under_an_unchanged_diagram_is_harm_until_a_worker_starts_without_it(site):
    declared = d.tag("u:bindings", d.tag("u:binding", id="erp", name="erp", default="test.example"))
    flow = (declared, "start > post > outcome_gate", d.job("post", inputs={"to": "=bindings.erp"}))
    site.deploy(*flow, settings='bindings = { erp = "erp.example", unread = "x" }')
    site.begin()
    site.deploy(*flow, settings='bindings = { erp = "other.example" }')
    assert site.check().findings == []

    site.deploy(*flow)
    [finding] = site.check().findings
    assert finding.harm and "no longer sets the binding 'erp'" in finding.message
    site.begin("B")
    assert site.check().findings == []


@sqlite_only
def test_each_entry_point_previews_and_moves_alike(site, run):
    def version(step, amount):
        checks = (
            d.gateway("exclusive", "gate", default="outcome_gate"),
            d.flow("gate", "end", f"=vars.queueItem.amount > {amount}"),
        )
        flow = (f"start > {step} > wait > gate > outcome_gate", d.catch("wait", d.timer("PT1H")), *checks)
        return site.deploy(*flow, settings='sensitive = ["amount"]')

    version("first", 10_000)
    site.begin("A", amount=5), site.begin("B", amount=20_000)
    maestro = version("begin", 7_000)
    place = {"folder": site.folder, "url": maestro._url}
    preview = maestro.migrate("work", {"first": "begin"}, dry_run=True).model_dump(mode="json")
    assert run("instances", "migrate", "work", "--map", "first=begin", "--dry-run", "--json", **place) == (1, preview)
    app = create_app(maestro.workspace)
    mount_console(app, maestro.workspace)
    with serving(maestro.workspace, app) as served:
        route, asked = "/queues/work/instances/migrate", {"map": {"first": "begin"}}
        assert ok(served.client().post(route, json=asked | {"dry_run": True})) == preview
        # The run's values would tell on which side of the limit a sensitive amount lies.
        assert (
            "7001" in str(preview)
            and "7001" not in served.client("operator").post(route, json=asked | {"dry_run": True}).text
        )
        assert served.client().post(route, json=asked | {"version": "other"}).status_code == 409
        browser = Shop(maestro, served).client()
        page = follow(
            browser, follow(browser, browser.get("/queues/work/settings"), "Move instances…"), "Preview with them"
        )
        assert "without marking its item" in text(page) and "'gate' goes to 'end'" in text(page)
        result = submit(browser, page, f"Move 1 instance to version {preview['version']}")
        assert "Moved 1 instance" in text(result) and "1 item cannot move" in text(result)
    version("first", 30_000)
    code, printed = run("instances", "migrate", "work", "--map", "begin=first", "--yes", **place)
    assert code == 0 and "Moved 2 instances" in printed
