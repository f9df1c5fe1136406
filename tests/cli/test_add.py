import json
import os
import re
import shlex
from functools import partial
from itertools import count
from pathlib import Path

import pytest
from sqlalchemy import func, select

from maestro_queues.intake import importing
from maestro_queues.queues.tables import items
from tests.faults.launcher import Program

ROOT = Path(__file__).parents[2]


@pytest.fixture
def project(tmp_path):
    (tmp_path / "maestro.toml").write_text('[queues.invoices]\n[queues.events]\nunique_reference = "off"\n')
    return tmp_path


def test_the_example_in_the_manual(cli, tmp_path):
    example = (ROOT / "docs/reference/files.md").read_text("utf-8").split("\n## ")[0]
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", example, re.DOTALL))
    for name, language in {"maestro.toml": "toml", "invoice.schema.json": "json", "julho.csv": "csv"}.items():
        (tmp_path / name).write_text(blocks[language], "utf-8")
    command, _, output = blocks["console"].partition("\n")
    done = cli(*shlex.split(command)[2:], cwd=tmp_path)
    assert (done.returncode, done.stdout, done.stderr) == (1, output, "")

    mended = (tmp_path / "rejects.csv").read_text("utf-8").replace(";a combinar;", ";9,90;")
    done = cli("add", "invoices", "-", "--json", input=mended, cwd=tmp_path)
    assert (done.returncode, json.loads(done.stdout)) == (
        0,
        {"read": 1, "added": 1, "duplicates": 0, "rejected": [], "dispatch": 2},
    )


def test_a_dry_run_shows_items_without_secrets_or_terminal_codes(cli, project):
    text = "nota,senha,\x1b[2Jnote\n7,hunter2,\x9b31m\n8\x1b[1m,x,y\n8\x1b[1m,x,y\n"
    done = cli("add", "invoices", "-", "--column", "Reference=nota", "--dry-run", input=text, cwd=project)
    assert done.returncode == 0
    assert "would add 2" in done.stdout
    assert '"reference": "7"' in done.stdout
    assert "'senha' looks like a secret" in done.stderr
    assert not re.search("hunter2|\x1b|\x9b", done.stdout + done.stderr)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["invoices", "gone.csv"], "no file gone.csv"),
        (["invoice", "-"], "Did you mean 'invoices'"),
        (["invoices", "-", "--column", "urgency=x"], "FIELD=COLUMN"),
        (["invoices", "-", "--header-row", "0"], "header_row"),
    ],
)
def test_a_mistake_gets_one_message_and_changes_nothing(cli, project, arguments, message):
    done = cli("add", *arguments, input="reference\nA\n", cwd=project)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert message in done.stderr
    assert not (project / ".maestro").exists()


def dying_in_the_second_batch(folder):
    os.chdir(folder)
    advance, batches = importing.advance_cursor, count()
    importing.advance_cursor = lambda *arguments: os._exit(9) if next(batches) else advance(*arguments)


def test_killed_halfway_and_run_again_leaves_one_item_per_row(cli, project, database, database_url):
    def counts():
        with database.read() as tx:
            return tuple(tx.execute(select(func.count(), func.count(items.c.reference.distinct()))).one())

    rows = 20_000
    (project / "big.csv").write_text("reference\n" + "".join(f"R{n}\n" for n in range(rows)))
    arguments = ["add", "events", "big.csv", "--database", database_url, "--json"]
    first = Program(arguments, project / "first", partial(dying_in_the_second_batch, project))
    assert first.wait() and not first.log
    report = json.loads(cli(*arguments, cwd=project).stdout)
    assert 0 < report["added"] < rows == report["added"] + report["duplicates"]
    assert counts() == (rows, rows)
