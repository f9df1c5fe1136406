import ast
import copy
import json
from datetime import UTC, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import maestro_queues
from maestro_queues.errors import Conflict
from maestro_queues.queues.item import Priority
from maestro_queues.sentences import Sentence, change_quoted, from_stored, in_zone, joined, public, to_stored

NOON = datetime(2026, 7, 10, 12, tzinfo=UTC)
WHY = Sentence("{step} said {text}", step=public("{pay}"), text="{0.__class__} at 2026-01-01T00:00:00Z")
WHOLE = Sentence("{count:,} {priority} until {until}: {why}", count=1200, priority=Priority.LOW, until=NOON, why=WHY)


def test_only_quoted_fields_are_changed_however_the_sentence_has_travelled():
    stored = from_stored(json.loads(json.dumps(to_stored(WHOLE))))
    for sentence in (WHOLE, stored, copy.deepcopy(WHOLE), str(Conflict(WHOLE)), public(WHOLE), joined("", [WHOLE])):
        assert sentence == "1,200 low until 2026-07-10T12:00:00Z: {pay} said {0.__class__} at 2026-01-01T00:00:00Z"
        assert change_quoted(sentence, lambda _: "?") == "1,200 low until 2026-07-10T12:00:00Z: {pay} said ?"


def test_text_that_has_lost_its_parts_is_quoted_whole():
    assert change_quoted(f"So: {WHOLE}", lambda _: "?") == "?"


def test_our_times_are_made_local_and_a_users_are_left_alone():
    local = in_zone(WHOLE, ZoneInfo("America/Sao_Paulo"))
    assert local == "1,200 low until 2026-07-10 09:00:00 -03: {pay} said {0.__class__} at 2026-01-01T00:00:00Z"


def test_no_template_has_a_value_written_into_it():
    """It would pass for our own wording, and never be masked."""
    formatted = [
        f"{path.name}:{call.lineno}"
        for path in Path(maestro_queues.__file__).parent.rglob("*.py")
        if "Sentence(" in (source := path.read_text("utf-8"))
        for call in ast.walk(ast.parse(source))
        if isinstance(call, ast.Call) and ast.unparse(call.func) == "Sentence"
        if isinstance(call.args[0], ast.JoinedStr | ast.BinOp)
    ]
    assert formatted == []
