import json
from datetime import UTC
from urllib.parse import quote

import pytest

from maestro_queues.access.principal import MASKED, UNRESTRICTED
from maestro_queues.access.roles import Role
from maestro_queues.access.tokens import create_token
from maestro_queues.errors import Conflict, Invalid
from maestro_queues.intake.batch import store, to_entries
from maestro_queues.intake.dispatches import open_dispatch, record_dispatch
from maestro_queues.operations.actions import AddComment, MarkReviewed, Retry
from maestro_queues.operations.bulk import preview_action
from maestro_queues.operations.commands.dispatching import GetDispatch
from maestro_queues.operations.corrections import unmasked
from maestro_queues.operations.failures import failure_groups
from maestro_queues.operations.logs import LogFilter, search_logs
from maestro_queues.operations.mask import HIDDEN, Mask
from maestro_queues.operations.search import HiddenField
from maestro_queues.project.field_names import sensitive_names
from maestro_queues.queues import history
from maestro_queues.queues.intervene import change_item

IBAN = "PT50 0002 0123 1234 5678 9015 4"
NAMES = sensitive_names(["iban", "Tax ID", "holder.name"])


@pytest.mark.parametrize(
    ("secret", "quoted"),
    [
        (IBAN, IBAN.replace(" ", "").lower()),
        (IBAN, IBAN[:19]),
        ("123.456.789-00", "12345678900"),
        ("João d'Ávila", repr("João d'Ávila")[1:-1]),
        ("João d'Ávila", json.dumps("João d'Ávila")[1:-1]),
        ("João d'Ávila", quote("João d'Ávila")),
        ("Straße 12", "STRASSE 12"),
        (1234.5, "1,234.50"),
        (42, "42"),
        ({"deep": ["Lima"]}, "LIMA"),
    ],
)
def test_a_value_is_hidden_however_a_message_spells_it(secret, quoted):
    assert Mask(NAMES, [{"iban": secret}]).text(f"No {quoted}, try 420.") == f"No {HIDDEN}, try 420."


def test_fields_are_hidden_at_any_depth_with_their_copies():
    payload = {"TAX_ID": 98765, "to": [{"name": "Ana Lima", "n": 1}], "copy": 98765, "by": {"Ana Lima": None}}
    payload["flat"] = json.dumps({"iban": "GB29NWBK"})
    assert Mask(NAMES, [payload]).value(payload) == {
        "TAX_ID": HIDDEN,
        "to": [{"name": HIDDEN, "n": 1}],
        "copy": HIDDEN,
        "by": {HIDDEN: None},
        "flat": f'{{"iban": "{HIDDEN}"}}',
    }


def test_a_search_cannot_confirm_a_guess(desk):
    queue = desk(sensitive=["iban"])
    item_id = queue.failed(f"pay {IBAN}", f"{IBAN} is closed", bank={"iban": IBAN}, copy=IBAN)
    for guess in ({"text": "0123 1234"}, {"reference": f"pay {IBAN}"}, {"field": f"copy={IBAN}"}):
        assert (queue.find(**guess), queue.find(reader=UNRESTRICTED, **guess)) == ([], [f"pay {IBAN}"])
        assert queue.ask(preview_action, queue.filter(**guess), Retry()).matches == 0
        assert queue.ask(failure_groups, queue.filter(**guess)).total == queue.bulk(Retry(), **guess).done == 0
    for field in (f"bank.iban={IBAN}", "bank.IBAN=wrong"):
        with pytest.raises(HiddenField):
            queue.find(field=field)
    logged = [queue.ask(search_logs, LogFilter(text="0123"), reader=each).items for each in (MASKED, UNRESTRICTED)]
    assert [len(entries) for entries in logged] == [0, 1]
    keys = {queue.ask(failure_groups, queue.filter(), reader=each).groups[0].key for each in (MASKED, UNRESTRICTED)}
    assert queue.find(cause=keys.pop()) == [f"pay {HIDDEN}"] and not keys
    assert queue.act(item_id, MarkReviewed()).reference == f"pay {HIDDEN}"


def test_a_refusal_does_not_quote_a_sensitive_reference(desk):
    queue = desk(sensitive=["iban"], unique_reference="active")
    item_id = queue.failed(IBAN, iban=IBAN)
    queue.add(IBAN)
    with pytest.raises(Conflict, match=f"'{HIDDEN}' is now held"):
        queue.act(item_id, Retry())


def test_mending_a_masked_payload_keeps_the_hidden_values(desk):
    queue = desk(sensitive=["iban"])
    item_id = queue.failed("a", iban=IBAN, memo=f"to {IBAN}", amount=0)
    shown = queue.detail(item_id).specific_data
    for moved in ({"other": HIDDEN}, {"memo": f"for {HIDDEN}"}):
        with pytest.raises(Invalid, match="not clear which hidden value"):
            queue.act(item_id, Retry(payload=shown | moved))
    with pytest.raises(Invalid, match="not clear which hidden value"):
        queue.act(item_id, Retry(set={"other": HIDDEN}))
    retry_id = queue.act(item_id, Retry(payload=shown | {"amount": 5})).retry_id
    assert queue.item(retry_id).specific_data == {"iban": IBAN, "memo": f"to {IBAN}", "amount": 5}


def test_a_comment_is_masked_by_the_value_that_a_later_attempt_was_mended_with(desk):
    queue = desk(sensitive=["iban"])
    item_id = queue.failed("a", iban="mistyped")
    queue.act(item_id, AddComment(text=f"It should be {IBAN}"))
    queue.act(item_id, Retry(set={"iban": IBAN}))
    assert queue.detail(item_id).comments[0].text == f"It should be {HIDDEN}"


def test_a_hidden_account_stays_with_its_line():
    stored = [{"iban": "AAAAAA", "n": 1}, {"iban": "BBBBBB", "n": 2}]
    mask = Mask(NAMES, [stored])
    first, second = mask.value(stored)
    assert unmasked([second, first], stored, mask) == stored[::-1]
    assert unmasked([second], stored, mask) == stored[1:]
    assert unmasked([first, second | {"n": 3}], stored, mask) == [stored[0], {"iban": "BBBBBB", "n": 3}]
    for untraceable in ([second | {"n": 3}], [second | {"n": 3}, first], [second | {"n": 3}, first | {"n": 4}]):
        with pytest.raises(Invalid):
            unmasked(untraceable, stored, mask)


def test_a_value_stays_hidden_after_the_payload_is_edited_in_place(desk):
    queue = desk(sensitive=["iban"])
    item_id = queue.add("a", specific_data={"bank": {"iban": IBAN}})
    queue.act(item_id, AddComment(text=f"Not {IBAN}"))
    queue.do(history.record, "log", f"Trying {IBAN}", queue_id=queue.queue.id, item_id=item_id)
    queue.do(change_item, item_id, payload={"bank": {"iban": "GB29NWBK"}})
    detail = queue.detail(item_id)
    assert (detail.comments[0].text, detail.logs[0].message) == (f"Not {HIDDEN}", f"Trying {HIDDEN}")
    assert IBAN not in detail.model_dump_json()


@pytest.mark.parametrize("listed", ["tax_id", "Tax ID", "customer.tax_id"])
@pytest.mark.parametrize("kind_of_field", [{"type": "string", "maxLength": 3}, {"type": "number"}])
def test_a_runs_report_quotes_no_sensitive_value(desk, listed, kind_of_field):
    queue = desk(sensitive=[listed], schema={"type": "object", "properties": {"tax_id": kind_of_field}})
    queue.add(IBAN)
    rows = [{"reference": "a", "tax_id": IBAN}, {"reference": IBAN}]
    with queue.database.write() as tx:
        run = open_dispatch(tx, dispatcher=None, queue_id=queue.queue.id, source=None, trigger="a test")
        record_dispatch(tx, run, store(tx, queue.queue, to_entries(rows, queue.queue, UTC), all_or_nothing=False))
    shown = queue.run(GetDispatch(dispatch_id=run), Role.OPERATOR)
    assert (len(shown.rejected), shown.duplicates) == (1, 1)
    assert "PT50" not in shown.model_dump_json()


def test_a_tokens_history_is_not_withheld(desk):
    queue = desk(sensitive=["iban"])
    queue.do(create_token, "ana", Role.VIEWER)
    assert queue.ask(search_logs, LogFilter()).items[0].message == "The viewer token 'ana' was created."
