import json
import re
from pathlib import Path

import pytest

from maestro_queues.expressions.expression import compile_value

PAGE = (Path(__file__).parents[2] / "docs/reference/expressions.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(("text", "expected"), re.findall(r"^\| `(=.+)` \| `(.+)` \|$", PAGE, re.MULTILINE))
def test_each_example_has_the_value_shown(text, expected):
    order = json.loads(re.search(r"`vars.order` set to `(.+)`", PAGE)[1])
    assert compile_value(text).evaluate({"vars": {"order": order}}) == json.loads(expected)
