import csv
import io
import json

from maestro_queues.access.principal import MASKED
from maestro_queues.operations.commands.items import ExportItems
from maestro_queues.operations.logs import LogFilter, LogLevel, search_logs, stream_logs
from tests.engine import diagrams as d


def test_logs_are_filtered_searched_and_paged(project):
    maestro = project(dispatcher=d.process("start > fetch_source > end"))
    maestro.replace("fetch_source", lambda task: task.log("Reading"))
    maestro.replace("per_item_action", lambda task: task.log(f"Ação 100% {task.item.reference}", "WARNING"))
    dispatch = maestro.dispatch("load")
    first = maestro.add("work", reference="a")
    maestro.drain()
    maestro.advance(hours=1)
    between = maestro.now
    maestro.add("work", reference="b")
    maestro.drain()

    def found(**conditions):
        return [
            event.message for event in stream_logs(maestro.workspace.database, LogFilter(**conditions), reader=MASKED)
        ]

    assert found(only="log") == ["Reading", "Ação 100% a", "Ação 100% b"]
    assert found(levels=(LogLevel.WARNING,), since=between) == found(text="AÇÃO 100% B") == ["Ação 100% b"]
    assert found(item_ids=(first.id,), only="history") == [
        "Added.",
        "Claimed, and its instance started.",
        "Successful.",
    ]
    assert (
        found(instance_id=maestro.instance(first).id, only="log") == found(text="%", until=between) == ["Ação 100% a"]
    )
    assert found(instance_id=dispatch.instance_id, only="log") == ["Reading"]
    assert found(queue_ids=()) == found(instance_id="nothing") == []
    with maestro.workspace.database.read() as tx:
        page = search_logs(tx, LogFilter(only="log"), limit=2, reader=MASKED)
        rest = search_logs(tx, LogFilter(only="log"), cursor=page.next_cursor, reader=MASKED)
    assert [event.message for event in page.items + rest.items] == found(only="log")[::-1] and rest.next_cursor is None


def test_no_cell_of_an_export_is_a_formula(desk):
    queue = desk()
    risky = {"=a": "=1+1", "b": "+1+1", "c": "-1+A1", "d": "@SUM(1)", "e": " \t=2", "f": "＝3"}
    harmless = {"g": -5, "h": "-12.50", "i": 'two\nlines, "quoted"', "j": {"k": [1]}}
    queue.failed("=cmd|x", "=HYPERLINK()", **risky, **harmless)
    text = b"".join(queue.run(ExportItems(format="csv")).pieces).decode()
    [row] = csv.DictReader(io.StringIO(text.encode().decode("utf-8-sig"), newline=""))
    assert (row["reference"], row["failure_reason"], row["status"]) == ("'=cmd|x", "'=HYPERLINK()", "failed")
    assert {key: row[f"data.{key}"] for key in risky} == {key: f"'{value}" for key, value in risky.items()}
    assert [row[f"data.{key}"] for key in harmless] == ["-5", "-12.50", 'two\nlines, "quoted"', '{"k":[1]}']


def test_an_export_loses_no_field_and_no_item(desk):
    queue = desk()
    queue.many(1001)
    late = {"n": 0, "late": "=a\u2028b\x85"}
    queue.add("last", specific_data=late)
    rows = list(csv.DictReader(io.StringIO(b"".join(queue.run(ExportItems(format="csv")).pieces).decode())))
    lines = b"".join(queue.run(ExportItems(format="jsonl")).pieces).decode().splitlines()
    assert len(rows) == len(lines) == 1002
    assert (
        json.loads(rows[-1]["other_data"]) == {"late": late["late"]} and json.loads(lines[-1])["specific_data"] == late
    )
