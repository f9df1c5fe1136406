"""Uploads and dispatchers, as the console shows them."""

import html
import json
import re

from tests.console.shop import claim
from tests.console.visitor import csrf, text

ACTIONS = "/queues/claims/actions"


def upload(client, content, **fields):
    form = {"csrf": csrf(client), "queue": "claims", **fields}
    return client.post("/upload", data=form, files={"file": ("claims.csv", content)})


def test_a_refusal_names_the_forms_field_and_not_an_option(shop):
    page = text(upload(shop.client(), "number,other\nA,B\n"))
    assert "with “Reference column”." in page and "--column" not in page


def test_rejects_are_downloaded_after_the_add_and_go_back_in(shop):
    client, content = shop.client("admin"), json.dumps([{"reference": "A", "priority": "soon", **claim()}])
    link = re.search(r'href="(/dispatches/\d+/rejects\?format=jsonl)"', upload(client, content, step="add").text)[1]
    upload(client, client.get(link).content.replace(b'"soon"', b'"low"'), step="add")
    assert [item.reference for item in shop.maestro.items("claims")] == ["A"]


def test_reloading_a_bulk_comment_comments_once(shop):
    item, client = shop.failed(2)[0], shop.client()
    target = html.unescape(re.search(r'action="([^"]*as_of=[^"]*)"', client.get(f"{ACTIONS}?action=comment").text)[1])
    for _ in range(2):
        assert client.post(target, data={"csrf": csrf(client), "do.text": "Asked the bank"}).status_code == 200
    assert [event.kind for event in shop.maestro.history(item)].count("commented") == 1
