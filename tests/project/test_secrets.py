"""Reading secrets, finding them in text, and environments."""

import base64
import json
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from maestro_queues.jsondata import storable_text
from maestro_queues.project.folder import BadProject, load_project
from maestro_queues.project.redaction import Redactor
from maestro_queues.project.secrets import MissingSecret, Secret

BASE = """
bindings = { ledger = "https://real", password = { env = "REAL" } }
[queues.invoices]
max_retries = 2
concurrency = 4
bindings = { ledger = "https://real/invoices", company = "01" }
"""


def load(folder, toml, environment=None):
    (folder / "maestro.toml").write_text(toml, "utf-8")
    return load_project(folder, environment)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("ending", ["", "\n", "\r\n", "\n\n"])
def test_a_file_gives_the_same_value_however_it_was_saved(tmp_path, encoding, ending):
    (tmp_path / "key").write_bytes(f" señha 1 {ending}".encode(encoding))
    assert Secret(file="key").read(tmp_path, "it") == " señha 1 "


@pytest.mark.parametrize(
    ("content", "reason"),
    [(None, "cannot be read"), (b"\n", "is empty"), (b"se\xf1ha", "not text"), (b"x" * 70_000, "larger than 64 KB")],
    ids=["missing", "empty", "latin", "large"],
)
def test_a_file_that_holds_no_value_is_refused_by_name(tmp_path, content, reason):
    if content is not None:
        (tmp_path / "key").write_bytes(content)
    with pytest.raises(MissingSecret, match=f"^it: the file .*key .*{reason}"):
        Secret(file="key").read(tmp_path, "it")


@given(st.text(st.characters(exclude_categories=["Cs"]), min_size=4, max_size=20), st.text("abc", max_size=5))
def test_a_value_is_found_however_it_was_escaped(tail, user):
    value = f"Zq7#{tail}"
    basic = base64.b64encode(f"{user}:{value}".encode()).decode()
    for spelt in (value, repr(value), repr(value.encode()), json.dumps(value), quote(value), quote_plus(value)):
        assert "Zq7" not in Redactor([value]).text(f"sent{spelt}back")
    assert len(Redactor([value]).text(basic).replace("[secret]", "")) <= 12


def test_a_short_value_counts_only_where_it_stands_alone():
    redactor = Redactor(["1234", "body"])
    assert redactor.json({"body": ["pin=1234;", "INV-912345"]}) == {"[secret]": ["pin=[secret];", "INV-912345"]}
    assert Redactor(["1234", "12345678"]).json([1234, 12345678]) == [1234, "[secret]"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_a_stream_loses_its_secrets_and_nothing_else_wherever_it_is_cut(encoding):
    redactor = Redactor(["1234", "correct-horse", "two\nlines"])
    text = "é correct-horsecorrect-horse 91234 12345 1234 correct two\nlines [secret] é 1234"
    content, expected = text.encode(encoding), redactor.text(text).encode(encoding)
    for size in range(2, 20):
        pieces = [content[start : start + size] for start in range(0, len(content), size)]
        assert b"".join(redactor.stream(pieces)) == expected
    assert next(redactor.stream([b"no waiting for a line's end."])) == b"no waiting for a line's end."


def test_a_value_that_was_cut_in_two_is_found():
    assert Redactor(["correct-horse"]).text(storable_text("key correct-horse", 14)) == "key [secret]…"


def test_an_environment_overrides_only_what_it_names(tmp_path, monkeypatch):
    monkeypatch.setenv("MAESTRO_QUEUES_ENV", "staging")
    staging = """
    [env.staging]
    bindings = { ledger = "https://test", password = { file = "key" } }
    queues.invoices.concurrency = 1
    """
    project, plain = load(tmp_path, BASE + staging), load_project(tmp_path, "")
    queue = project.queue("invoices")
    assert (queue.concurrency, queue.max_retries, plain.queue("invoices").concurrency) == (1, 2, 4)
    bindings = project.settings.bindings | queue.bindings
    assert bindings == {"ledger": "https://test", "password": Secret(file="key"), "company": "01"}
    assert project.database_url().endswith(".maestro/env/staging/queues.db")
    assert plain.database_url().endswith(".maestro/queues.db")


@pytest.mark.parametrize(
    ("section", "chosen", "message"),
    [
        ("[env.staging]", "stagin", r"no section \[env.stagin\].*Did you mean 'staging'"),
        ("[env.live]\nleese = '1s'", "", r"in \[env.live\]: unknown key 'leese'"),
        ("[env.live.queues.invoice]\nconcurrency = 2", "", "Did you mean 'invoices'"),
        ("[env.live]\nqueues = 3", "", r"in \[env.live\]: queues"),
        ('[env."../x"]', "", "an environment's name"),
        ("[env]\nname = 'x'", "", "a section for each"),
        ("[env.live.bindings]\nkey = { env = 5 }", "", "bindings.key: `env` must be a name"),
    ],
)
def test_a_mistake_in_any_environment_is_named(tmp_path, section, chosen, message):
    with pytest.raises(BadProject, match=message):
        load(tmp_path, BASE + section, chosen)
