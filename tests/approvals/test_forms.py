"""A task's form, in the console, the API and the command line."""

import json

import pytest
from typer.testing import CliRunner

from maestro_queues.cli.main import build_app
from maestro_queues.errors import MaestroError
from maestro_queues.queues.form_schema import form_problem
from tests.approvals.office import ANSWERS, two_approvals
from tests.console.visitor import page, submit, text
from tests.runtime.projects import perform, sqlite_only

pytestmark = sqlite_only

MISTAKES = [
    ("Approve", {"centre": " "}, "'Cost centre' (centre) is required."),
    ("Approve", {"centre": "4300"}, "'Cost centre' (centre) must be one of: 4100, 4200."),
    ("Approve", {"amount": "1,5"}, "'Amount' must be a number, such as 1234.50."),
    ("Approve", {"amount": -1}, "'Amount' must be at least 0."),
    ("Approve", {"amount": 1.005}, "'Amount' must be a multiple of 0.01."),
    ("Approve", {"payOn": "2031-02-30"}, "'Pay on' (payOn) must be a date, such as 2030-12-31."),
    ("Approve", {"urgent": "yes"}, "'Urgent' must be true or false."),
    ("Reject", {}, "'Comment' is required."),
]


def run(office, *words):
    workspace = office.maestro.workspace
    where = ["--project", str(workspace.project.root), "--database", str(workspace.database.url)]
    return CliRunner().invoke(build_app(), [*map(str, words), *where], catch_exceptions=False).stdout


def complete(office, task, action, answers, *more):
    options = [word for name, value in answers.items() for word in ("--answer", f"{name}={value}")]
    return run(office, "tasks", "complete", task.id, "--action", action, *options, *more)


def typed(answers):
    return {f"answer.{name}": str(value) for name, value in answers.items()}


def test_every_entry_point_refuses_a_mistake_in_the_same_words_and_the_page_keeps_what_was_typed(office):
    task = office.invoice()
    api, console = office.api("ana", groups=["finance"]), office.console("bia", groups=["finance"])
    form = console.get(f"/tasks/{task.id}")
    for action, mistake, message in MISTAKES:
        answers = ANSWERS | mistake
        answer = api.post(f"/tasks/{task.id}/complete", json={"action": action, "answers": answers})
        assert (answer.status_code, answer.json()["error"]["message"]) == (422, message)
        with pytest.raises(MaestroError) as refused:
            complete(office, task, action, answers, "--as", "ana")
        assert str(refused.value) == message
        shown = submit(console, form, action, **typed(answers))
        assert shown.status_code == 422 and text(shown).count(message) == 2
        assert page(shown).xpath("//input[@name='answer.amount']/@value") == [str(answers["amount"])]
    assert office.maestro.tasks() == [task]


def test_every_entry_point_gives_the_diagram_the_same_answers(office):
    tasks = [office.invoice(reference) for reference in "ABC"]
    answers = ANSWERS | {"payOn": "2031-02-28", "urgent": True, "Comment": "12"}
    as_text = answers | {"urgent": "true"}
    api, console = office.api("ana", groups=["finance"]), office.console("bia", groups=["finance"])
    api.post(f"/tasks/{tasks[0].id}/complete", json={"action": "Approve", "answers": answers})
    submit(console, console.get(f"/tasks/{tasks[1].id}"), "Approve", **typed(as_text))
    assert "in the name of ana" in complete(office, tasks[2], "Approve", as_text, "--as", "ANA")
    closed = json.loads(run(office, "tasks", "list", "--closed", "--json"))
    assert [each["answers"] for each in closed] == [answers] * 3
    assert [each["entry_point"] for each in closed] == ["the command line", "the console", "the API"]
    history = office.maestro.history(office.maestro.items("work", reference="C")[0])
    assert any(event.message.endswith("Decided by ana, from the command line.") for event in history)


def test_the_command_line_is_held_to_the_assignee_and_the_exclusion(office):
    task = office.invoice()
    for who, message in (((), "is not assigned to"), (("--as", "rita@example.com", "--group", "finance"), "excludes")):
        with pytest.raises(MaestroError, match=message):
            complete(office, task, "Approve", ANSWERS, *who)
    assert "centre (4100 | 4200, required)" in run(office, "tasks", "list")
    assert run(office, "tasks", "list", "--for", "bruno") == ""
    run(office, "tasks", "reassign", task.id, "bruno")
    assert "Check A" in run(office, "tasks", "list", "--for", "bruno")
    complete(office, task, "Approve", ANSWERS, "--as", "bruno")
    assert "It was decided by bruno at" in run(office, "tasks", "show", task.id)


def test_the_second_reviewer_is_told_who_was_first(office):
    task = office.invoice()
    ana, bia = office.console("ana", groups=["finance"]), office.console("bia", groups=["finance"])
    first, second = ana.get(f"/tasks/{task.id}"), bia.get(f"/tasks/{task.id}")
    submit(ana, first, "Approve", **typed(ANSWERS))
    late = submit(bia, second, "Reject", **typed(ANSWERS | {"Comment": "No"}))
    assert late.status_code == 409 and "was not recorded" in text(late) and "It was decided by ana at" in text(late)


def test_only_whole_web_addresses_become_links(office):
    links = {"order": "See https://erp.example.com/po?id=1&x='y.", "bad": "javascript:alert(1)", "rows": ["HTTP://a.b"]}
    task = office.invoice(**links, iban="PT5000020123", statement="https://bank.example.com/PT5000020123")
    shown = page(office.console("ana", groups=["finance"]).get(f"/tasks/{task.id}"))
    assert shown.xpath("//main//a[@rel='noopener noreferrer']/@href") == [
        "https://erp.example.com/po?id=1&x='y",
        "HTTP://a.b",
    ]
    assert set(shown.xpath("//a[not(@rel)]/@href")) == {"#main", "/", "/tasks"}


@pytest.mark.parametrize(
    ("form", "problem"),
    [
        ("=vars.form", "written out in the diagram"),
        ({"properties": {"a": {"type": "nmber"}}}, "not a valid JSON Schema"),
        ({"properties": {"a": {}}}, 'a "type"'),
        ({"properties": {"a": {"type": "string", "format": "iban"}}}, "the format 'iban'"),
        ({"properties": {"completedBy": {"type": "string"}}}, "has already"),
        ({"properties": {}, "required": ["a"]}, "requires 'a'"),
    ],
)
def test_a_form_that_cannot_be_checked_is_refused(project, form, problem):
    assert problem in form_problem(form, "check")
    assert problem in perform(project(two_approvals(check={"form": form})), {"requester": "r"}).failure.reason


def test_the_validator_finds_a_bad_form_and_a_misspelt_exclusion(office):
    diagram = two_approvals(check={"form": {"properties": {"a": {}}}}, release={"excludes": "ana"})
    (root := office.maestro.workspace.project.root).joinpath("performer.bpmn").write_bytes(diagram)
    found = CliRunner().invoke(build_app(), ["lint", "--project", str(root)]).stdout
    assert "must give the field 'a'" in found and "Did you mean 'exclude'?" in found
