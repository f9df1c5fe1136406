"""`token`: who may use the server."""

import json
from typing import Annotated, Literal

import typer

from maestro_queues.cli.options import HERE, DatabaseOption, JsonOption, ProjectOption

app = typer.Typer(name="token", help="Create, list and revoke API tokens.", no_args_is_help=True)


@app.command()
def create(
    name: Annotated[str, typer.Argument(help="What history calls its holder.")],
    role: Annotated[Literal["viewer", "robot", "operator", "admin"], typer.Option(case_sensitive=False)],
    queue: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this queue. May be repeated.")] = None,
    expires_in: Annotated[str | None, typer.Option(metavar="DURATION", help="Such as 90d. Default: never.")] = None,
    project: ProjectOption = HERE,
    database: DatabaseOption = None,
) -> None:
    """Print a new token. It is stored hashed, and cannot be shown again."""
    from maestro_queues.access.roles import Role
    from maestro_queues.access.tokens import create_token
    from maestro_queues.runtime.workspace import Workspace
    from maestro_queues.times import parse_duration

    lifetime = None if expires_in is None else parse_duration(expires_in)
    with Workspace.open(project, database, looking=True) as workspace, workspace.database.write() as tx:
        issued = create_token(tx, name, Role(role), queues=queue or None, lifetime=lifetime)
    print(issued.secret)


@app.command("list")
def list_(
    revoked: Annotated[bool, typer.Option("--revoked", help="Show revoked tokens too.")] = False,
    as_json: JsonOption = False,
    project: ProjectOption = HERE,
    database: DatabaseOption = None,
) -> None:
    """Show the tokens, without their secrets."""
    from rich.console import Console
    from rich.table import Table

    from maestro_queues.access.tokens import list_tokens
    from maestro_queues.cli.reports import printable
    from maestro_queues.runtime.workspace import Workspace

    with Workspace.open(project, database, looking=True) as workspace, workspace.database.read() as tx:
        tokens, now = list_tokens(tx, revoked=revoked), tx.now
    if as_json:
        print(json.dumps([token.as_json() for token in tokens], indent=2))
        return
    if not tokens:
        print("There are no tokens. Make one: maestro-queues token create NAME --role ROLE")
        return
    zone = workspace.project.zone
    table = Table("Name", "Role", "Queues", "Created", "State", box=None, pad_edge=False)
    for token in tokens:
        state = "revoked" if token.revoked_at else "live"
        if token.expires_at and not token.revoked_at:
            state = (
                "expired" if token.expires_at <= now else f"until {token.expires_at.astimezone(zone):%Y-%m-%d %H:%M}"
            )
        queues = "all" if token.queues is None else printable(", ".join(token.queues))
        table.add_row(token.name, token.role.value, queues, f"{token.created_at.astimezone(zone):%Y-%m-%d}", state)
    Console(markup=False, emoji=False, highlight=False).print(table)


@app.command()
def revoke(name: str, project: ProjectOption = HERE, database: DatabaseOption = None) -> None:
    """Refuse a token from its next request on."""
    from maestro_queues.access.tokens import revoke_token
    from maestro_queues.runtime.workspace import Workspace

    with Workspace.open(project, database, looking=True) as workspace, workspace.database.write() as tx:
        revoke_token(tx, name)
    print(f"The token '{name}' is revoked.")
