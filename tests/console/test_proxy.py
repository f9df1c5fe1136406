"""The console and the API through a real proxy with TLS, which spreads requests over two servers."""

import ssl

import httpx
import pytest

from tests.api.server import ok
from tests.api.two_servers import two_servers
from tests.console.proxy import tls_proxy

expect = pytest.importorskip("playwright.sync_api").expect


def test_an_operator_and_a_robot_work_through_the_proxy(page, tmp_path, cluster, migrated_url):
    database = cluster.create_database(migrated_url)
    with two_servers(tmp_path, database) as servers, tls_proxy(tmp_path, servers.urls) as url:
        trust = ssl.create_default_context(cafile=tmp_path / "certificate.pem")
        with httpx.Client(
            base_url=url,
            # What a client says of itself must not be believed.
            headers={"Authorization": f"Bearer {servers.token(name='shipper')}", "X-Forwarded-For": "127.0.0.9"},
            transport=httpx.HTTPTransport(verify=trust, local_address="127.0.0.7"),
        ) as robot:
            item = ok(robot.post("/api/v1/queues/orders/items", json={"reference": "A-1"}), 201)
            ok(robot.post("/api/v1/queues/orders/claim"))
            logs = ok(robot.get("/api/v1/logs", params={"item_id": item["id"]}))
            assert {(entry["agent"], entry["machine"]) for entry in logs["entries"]} == {("shipper", "127.0.0.7")}
            assert robot.get("/api/v1/queues/").headers["location"] == f"{url}/api/v1/queues"

        page.goto(f"{url}/items/{item['id']}")
        page.get_by_label("Token").fill(servers.token("operator", name="ana"))
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading", level=1)).to_contain_text("A-1")
        page.goto(f"{url}/queues/orders")
        page.locator("#heading summary", has_text="Pause").click()
        page.get_by_role("button", name="Pause the queue").click()
        expect(page.locator("#heading")).to_contain_text("Paused")

        cookies = page.context.cookies()
        assert any("session" in cookie["name"] for cookie in cookies)
        assert {(cookie["secure"], cookie["httpOnly"]) for cookie in cookies} == {(True, True)}
        assert page.url.startswith(url)
        page.close()
    assert {f"http://{each}" for each in (tmp_path / "servers.log").read_text().split()} == set(servers.urls)
