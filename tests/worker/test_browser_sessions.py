"""A robot that drives Chromium through Playwright, against a small ERP on loopback."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs

import pytest

from tests.conftest import QUIET
from tests.engine import diagrams as d
from tests.runtime.projects import net

HANDLERS = f"""
from playwright.sync_api import sync_playwright
from maestro_queues import handler, resource, success

@resource("erp", attempts=2, retry_delay="10ms")
def erp(slot):
    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=slot.bindings["chromium"], args={QUIET}).new_page()
        page.goto(slot.bindings["url"])
        page.fill("input", slot.bindings["password"])
        page.click("#login")
        if (answer := page.inner_text("h1")) != "Welcome":
            raise PermissionError(answer)
        yield page
        page.click("#logout")
        page.inner_text("h2")

@handler("per_item_action")
def post(task):
    page = task.resources["erp"]
    page.fill("input", task.item.reference)
    with page.expect_navigation():
        page.click("#post")
    if page.inner_text("h1") != "Posted":
        raise ConnectionError("The session has expired")
    return success()
"""
FORM = "<form method=post><input name=text>" + "".join(
    f"<button id={name} name=do value={name}>{name}</button>" for name in ("login", "post", "logout")
)


@pytest.fixture
def erp():
    seen = []

    class Erp(BaseHTTPRequestHandler):
        def do_GET(self):
            self.answer("")

        def do_POST(self):
            form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode(), keep_blank_values=True)
            action, text = form["do"][0], form["text"][0]
            seen.append(text if action == "post" else action)
            if action == "login":
                is_right = text == "right-password"
                self.answer("<h1>Welcome</h1>" if is_right else f"<h1>{text} is wrong</h1>", f"in={is_right}")
            elif action == "post":
                is_in = self.headers["Cookie"] == "in=True" and text != "EXPIRED"
                self.answer(f"<h1>{'Posted' if is_in else 'Expired'}</h1>")
            else:
                self.answer("<h2>Bye</h2>")

        def answer(self, heading, cookie=None):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            if cookie:
                self.send_header("Set-Cookie", cookie)
            self.end_headers()
            self.wfile.write((heading + FORM).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Erp) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/", seen
        server.shutdown()


def test_a_browser_logs_in_once_per_session_and_a_wrong_password_touches_no_item(chromium, cli, erp, tmp_path):
    url, seen = erp
    (tmp_path / "performer.bpmn").write_bytes(d.performer(net()))
    (tmp_path / "handlers.py").write_text(HANDLERS)
    (tmp_path / "maestro.toml").write_text(
        f"bindings = {{ url = '{url}', chromium = '{chromium}', password = {{ file = 'password' }} }}\n"
        "[queues.q]\nperformer = 'performer.bpmn'\nhandlers = 'handlers.py'"
    )
    cli("add", "q", "-", input="reference\nA\nB\nEXPIRED\nC\n", cwd=tmp_path)

    (tmp_path / "password").write_text("last-years-password\n")
    refused = cli("work", "--drain", "--concurrency", 12, cwd=tmp_path)
    assert (refused.returncode, seen) == (1, ["login"] * 2)
    assert "PermissionError: [secret] is wrong" in refused.stderr
    assert "last-years" not in refused.stderr

    seen.clear()
    (tmp_path / "password").write_text("right-password\n")
    done = cli("work", "--drain", cwd=tmp_path)
    assert (done.returncode, done.stdout[:21]) == (0, "3 succeeded, 1 failed"), done.stderr
    assert seen == ["login", "A", "B", "EXPIRED", "logout", "login", "C", "logout"]
