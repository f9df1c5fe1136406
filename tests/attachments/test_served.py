"""Files through the client, the API and the console, and what becomes of them."""

import gzip
import json
import shutil

import pytest

from maestro_queues.client import Client, Refused
from tests.api.server import ok, refusal
from tests.attachments.project import PNG, served, stored
from tests.console.visitor import page, sign_in


@pytest.fixture
def site(tmp_path, database_url):
    with served(tmp_path, database_url) as running:
        yield running


def client_of(site, role="admin"):
    return site.stack.enter_context(Client(site.url, site.token(role), patience=0))


def browser_of(site, role):
    sign_in(browser := site.client(None, prefix=""), site.token(role))
    return browser


def test_only_admins_and_the_claim_open_a_sensitive_items_files(site):
    robot, name = client_of(site, "robot"), 'fatura "PT50123456" ação.pdf'
    item = robot.add("outside", {"iban": "PT50123456"}, reference="a", attachments={name: b"%PDF"})
    [listed] = ok(site.client("viewer").get(f"/items/{item['id']}"))["attachments"]
    assert "PT50123456" not in listed["name"] and (listed["sha256"], listed["may_open"]) == (None, False)
    address = f"/items/{item['id']}/attachments/{listed['id']}"
    assert site.client("admin").get(address).content == b"%PDF"
    assert [site.client(role).get(address).status_code for role in ("viewer", "robot", "operator")] == [403] * 3
    assert site.client("admin", ["work"]).get(address).status_code == 404
    other = robot.add("next", {}, reference="b")
    assert site.client("viewer").get(f"/items/{other['id']}/attachments/{listed['id']}").status_code == 404
    with robot.claim("outside") as claimed:
        assert site.client("robot").get(address, headers={"Claim-Token": "guess"}).status_code == 409
        assert claimed.attachments[name].read_bytes() == b"%PDF"
        claimed.attach(name, b"stamped")
        claimed.attach("draft", b"")
        claimed.detach("draft")
        claimed.succeed()
    assert robot.get_item(item["id"])["status"] == "successful"
    assert {n: f.read_bytes() for n, f in client_of(site).attachments(item["id"]).items()} == {name: b"stamped"}


def test_a_feeder_cannot_swap_a_file_or_use_an_upload_twice(site):
    feeder, api = client_of(site, "operator"), site.client("operator")
    item = feeder.add("next", {}, reference="a")
    assert feeder.attach(item["id"], "a.pdf", b"1") == feeder.attach(item["id"], "a.pdf", b"1")
    with pytest.raises(Refused, match="another file of this name"):
        feeder.attach(item["id"], "a.pdf", b"2")
    upload = ok(api.post("/queues/next/attachments", files={"file": ("b.pdf", b"3")}), 201)["upload"]
    for queue, reference, status in (("work", "b", 422), ("next", "a", 409), ("next", "b", 201), ("next", "c", 422)):
        ok(api.post(f"/queues/{queue}/items", json={"reference": reference, "attachments": [upload]}), status)
    assert refusal(api.post("/queues/next/attachments", files={"file": ("..", b"")}))[0] == 422


def test_an_approver_sees_the_files_of_their_task_and_only_pictures_are_shown(site):
    admin = client_of(site)
    files = {"scan.png": PNG, "fake.png": b"<script>alert(1)</script>", "<b>.svg": b"<svg/>"}
    item = admin.add("payroll", {"iban": "PT50123456"}, reference="a", attachments=files)
    other = admin.attach(admin.add("outside", {}, reference="b")["id"], "other.png", PNG)
    site.drain()
    [task] = ok(site.client().get("/tasks"))["tasks"]
    ok(site.client().post(f"/tasks/{task['id']}/reassign", json={"assignee": "ana", "reason": "Hers"}))
    sign_in(ana := site.client(None, prefix=""), site.token("approver", name="ana"))
    shown = page(ana.get(f"/tasks/{task['id']}"))
    links = {link.text: link.get("href") for link in shown.xpath("//*[@aria-label='Attachments']//a")}
    answers = {name: ana.get(address) for name, address in links.items()}
    assert {name: answer.content for name, answer in answers.items()} == files
    kinds = [(each.headers["content-type"], each.headers["content-disposition"][:6]) for each in answers.values()]
    assert kinds == [("image/png", "inline"), *[("application/octet-stream", "attach")] * 2]
    assert links["scan.png"] in shown.xpath("//img/@src")
    assert ana.get(f"/tasks/{task['id']}/attachments/{other['id']}").status_code == 404
    assert browser_of(site, "approver").get(links["scan.png"]).status_code == 404
    assert browser_of(site, "operator").get(links["scan.png"]).status_code == 403
    for role, count in (("admin", 3), ("viewer", 0)):
        its = page(browser_of(site, role).get(f"/items/{item['id']}"))
        assert len(its.xpath("//*[@aria-label='Attachments']//a")) == count


def test_retention_archives_files_and_deletes_those_that_no_other_item_has(site, tmp_path):
    admin, api = client_of(site), site.client()
    admin.add("work", {}, reference="old", attachments={"terms": b"shared", "own": b"own"})
    site.drain()
    admin.add("work", {}, reference="new", attachments={"terms": b"shared"})
    ok(api.post("/queues/work/attachments", files={"file": ("unused", b"unused")}), 201)
    site.workspace.attachments.sweep_all()
    assert stored(tmp_path) == [b"own", b"shared", b"unused"]
    site.skip(days=2)
    assert ok(api.post("/queues/work/purge"))["items"] == 1
    assert stored(tmp_path) == [b"shared"]
    [archive] = (tmp_path / "archive").glob("*/items-*.gz")
    kept = json.loads(gzip.decompress(archive.read_bytes()))["attachments"]
    assert {each["name"]: (tmp_path / "archive" / each["file"]).read_text() for each in kept} == {
        "terms": "shared",
        "own": "own",
    }


def test_files_go_with_their_queue(site, tmp_path):
    admin, api = client_of(site), site.client()
    ok(api.post("/queues", json={"name": "brief"}), 201)
    admin.add("brief", {}, reference="a", attachments={"a": b"a"})
    admin.claim("brief").succeed()
    assert stored(tmp_path) == [b"a"]
    assert api.delete("/queues/brief").is_success
    site.workspace.attachments.sweep_all()
    assert stored(tmp_path) == []


def test_a_backup_holds_the_files_and_show_lists_them(tmp_path, cli):
    with served(tmp_path) as site:
        client_of(site).add("work", {}, reference="a", attachments={"a.pdf": b"A"})
    assert cli("db", "backup", tmp_path / "copy.db", "--project", tmp_path).returncode == 0
    assert [path.read_bytes() for path in (tmp_path / "copy.db.attachments").glob("*/*")] == [b"A"]
    shown = json.loads(cli("items", "show", 1, "--json", "--project", tmp_path).stdout)
    assert [(each["name"], each["size"]) for each in shown["attachments"]] == [("a.pdf", 1)]
    shutil.rmtree(tmp_path / ".maestro" / "attachments")
    lacking = cli("db", "backup", tmp_path / "second.db", "--project", tmp_path)
    assert (lacking.returncode, "The backup lacks 1 of them" in lacking.stderr) == (1, True)


def test_the_command_line_adds_rows_with_their_files_and_attaches_and_downloads(tmp_path, cli):
    def run(*arguments):
        return cli(*arguments, cwd=tmp_path)

    rows = "reference,pdf\na,a.pdf\nb,gone.pdf\nc,\n"
    with served(tmp_path) as site:
        uploaded = ok(site.client().post("/queues/work/uploads?dry_run=true", files={"file": ("rows.csv", rows)}))
    (tmp_path / "inbox" / "mended.csv").write_text(rows)
    (tmp_path / "inbox" / "a.pdf").write_text("A")
    assert [(each["row"], "an upload" in each["reason"]) for each in uploaded["rejected"]] == [(2, True), (3, True)]
    report = json.loads(run("add", "work", "inbox/mended.csv", "--json").stdout)
    assert (report["added"], [each["row"] for each in report["rejected"]]) == (2, [3])
    assert run("items", "attach", 1, "inbox/mended.csv", "--name", "b.csv").returncode == 0
    assert run("items", "download", 1, "--to", "out").returncode == 0
    assert {path.name: path.read_text() for path in (tmp_path / "out").iterdir()} == {"a.pdf": "A", "b.csv": rows}
    assert "exists already" in run("items", "download", 1, "a.pdf", "--to", "out").stderr


def test_an_upload_s_rows_that_name_a_file_are_rejected_with_cures_that_work(site):
    api, file = site.client(), {"file": ("rows.csv", b"reference,pdf\na,a.pdf\nb,\n")}
    report = ok(api.post("/queues/work/uploads", files=file))
    [rejected] = report["rejected"]
    assert report["added"] == 1 and "to `maestro-queues add`. To add it without the file, ignore" in rejected["reason"]
    file = {"file": ("rows.csv", b"reference,pdf\na,a.pdf\n")}
    assert ok(api.post("/queues/work/uploads", files=file, params={"ignore_column": "pdf"}))["added"] == 1
