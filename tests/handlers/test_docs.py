import re
from pathlib import Path

from tests.engine import diagrams as d
from tests.runtime.projects import sqlite_only

PAGE = Path(__file__).parents[2] / "docs/reference/handlers.md"


@sqlite_only
def test_example_reaches_each_outcome(project):
    [code] = re.findall(r"```python\n(.*?)```", PAGE.read_text("utf-8"), re.S)
    maestro = project(handlers=code, dispatcher=d.process("start > fetch_source > bulk_add"))
    maestro.dispatch("load")
    for number, payload in enumerate(({"amount": 0}, {"amount": 1, "blocked": True}, {"amount": 1})):
        maestro.add("work", payload, reference=str(number))
    maestro.drain()
    assert [item.status for item in maestro.items("work")] == ["successful", "successful", "failed", "failed", "new"]
