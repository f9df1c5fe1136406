"""`people`: who has signed in with the company's account."""

import typer

from maestro_queues.cli.display import local, print_json, print_table, remark, say
from maestro_queues.cli.local import local_caller
from maestro_queues.cli.options import HERE, DatabaseOption, JsonOption, ProjectOption
from maestro_queues.operations.commands.people import ListPeople, RemovePerson

app = typer.Typer(name="people", no_args_is_help=True)


@app.command("list")
def list_(as_json: JsonOption = False, project: ProjectOption = HERE, database: DatabaseOption = None) -> None:
    """Show everyone who has signed in, with the access that they have now."""
    with local_caller(project, database) as caller:
        people = caller.run(ListPeople)
    if as_json:
        print_json(people)
        return
    if not people:
        remark("Nobody has signed in with the company's account.")
        return
    rows = [
        (
            person.name,
            person.role or "no access",
            "all" if person.queues is None else ", ".join(person.queues),
            ", ".join(person.groups),
            local(person.signed_in_at, caller.zone),
        )
        for person in people
    ]
    print_table(("Name", "Role", "Queues", "Groups", "Last sign-in"), rows)


@app.command()
def remove(name: str, project: ProjectOption = HERE, database: DatabaseOption = None) -> None:
    """End a person's sessions now, and free their name for another account."""
    with local_caller(project, database) as caller:
        caller.run(RemovePerson, name=name)
    say(f"{name} is signed out. To keep them out, take them out of their groups at the provider.")
