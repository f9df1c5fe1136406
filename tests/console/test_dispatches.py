"""Uploads and dispatchers, as the console shows them."""

import json
import re

from tests.console.shop import ODD_QUEUE, claim
from tests.console.visitor import csrf, submit, text
from tests.intake.workbooks import as_xlsx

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


def test_the_form_groups_rows_ignores_columns_and_decides_hidden_rows(shop, tmp_path):
    rows = [["invoice", "amount", "note", "by"], ["A", 1, "x", "Ana"], ["A", 2, "y", "Rui"], ["B", 4, "z", "Eva"]]
    client, content = shop.client(), as_xlsx(tmp_path, rows, hidden=(4,)).read_bytes()
    fields = {"queue": ODD_QUEUE, "group_by": "invoice", "ignore_column": "note, by", "step": "add"}
    refused = text(upload(client, content, hidden_rows="", **fields))
    assert "it hides row 4" in refused and "--hidden-rows" not in refused
    upload(client, content, hidden_rows="skip", **fields)
    [item] = shop.maestro.items(ODD_QUEUE)
    assert item.specific_data == {"invoice": "A", "lines": [{"amount": 1}, {"amount": 2}]}


def test_reloading_a_bulk_comment_comments_once(shop):
    item, client = shop.failed(2)[0], shop.client()
    confirm = submit(client, client.get(f"{ACTIONS}?action=comment"), "Preview", **{"do.text": "Asked the bank"})
    for _ in range(2):
        assert submit(client, confirm, "Comment on 2 items").status_code == 200
    assert [event.kind for event in shop.maestro.history(item)].count("commented") == 1
