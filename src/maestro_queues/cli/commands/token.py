"""`token`: who may use the server."""

from typing import Annotated, Literal

import typer

from maestro_queues.access.roles import Role
from maestro_queues.access.tokens import create_token, list_tokens, revoke_token
from maestro_queues.cli.display import print_json, print_table
from maestro_queues.cli.options import HERE, DatabaseOption, JsonOption, ProjectOption
from maestro_queues.runtime.workspace import Workspace
from maestro_queues.times import parse_duration

app = typer.Typer(name="token", no_args_is_help=True)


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
    lifetime = None if expires_in is None else parse_duration(expires_in)
    with Workspace.open(project, database) as workspace, workspace.database.write() as tx:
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
    with Workspace.open(project, database) as workspace, workspace.database.read() as tx:
        tokens, now = list_tokens(tx, revoked=revoked), tx.now
    if as_json:
        print_json([token.as_json() for token in tokens])
        return
    if not tokens:
        print("There are no tokens. Make one: maestro-queues token create NAME --role ROLE")
        return
    zone = workspace.project.zone
    rows = []
    for token in tokens:
        state = "revoked" if token.revoked_at else "live"
        if token.expires_at and not token.revoked_at:
            state = (
                "expired" if token.expires_at <= now else f"until {token.expires_at.astimezone(zone):%Y-%m-%d %H:%M}"
            )
        queues = "all" if token.queues is None else ", ".join(token.queues)
        rows.append((token.name, token.role.value, queues, f"{token.created_at.astimezone(zone):%Y-%m-%d}", state))
    print_table(("Name", "Role", "Queues", "Created", "State"), rows)


@app.command()
def revoke(name: str, project: ProjectOption = HERE, database: DatabaseOption = None) -> None:
    """Refuse a token from its next request on."""
    with Workspace.open(project, database) as workspace, workspace.database.write() as tx:
        revoke_token(tx, name)
    print(f"The token '{name}' is revoked.")
