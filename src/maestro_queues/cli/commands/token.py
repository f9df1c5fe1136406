"""`token`: who may use the server."""

from typing import Annotated

import typer

from maestro_queues.access.roles import Role
from maestro_queues.cli.display import print_json, print_table
from maestro_queues.cli.local import local_caller
from maestro_queues.cli.options import HERE, DatabaseOption, JsonOption, ProjectOption
from maestro_queues.operations.commands.tokens import CreateToken, ListTokens, RevokeToken

app = typer.Typer(name="token", no_args_is_help=True)


@app.command()
def create(
    name: Annotated[str, typer.Argument(help="What history calls its holder.")],
    role: Annotated[str, typer.Option("--role", metavar="ROLE", help=f"Choices: {', '.join(Role)}.")],
    queue: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this queue. May be repeated.")] = None,
    group: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="It may decide this group's tasks. May be repeated.")
    ] = None,
    email: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Its holder's mail address.")] = None,
    expires_in: Annotated[str | None, typer.Option(metavar="DURATION", help="Such as 90d. Default: never.")] = None,
    project: ProjectOption = HERE,
    database: DatabaseOption = None,
) -> None:
    """Print a new token. It is stored hashed, and cannot be shown again."""
    with local_caller(project, database, *(queue or ())) as caller:
        holder = {"name": name, "role": role, "groups": group, "email": email}
        print(caller.run(CreateToken, **holder, queues=queue, expires_in=expires_in).token)


@app.command("list")
def list_(
    revoked: Annotated[bool, typer.Option("--revoked", help="Show revoked tokens too.")] = False,
    as_json: JsonOption = False,
    project: ProjectOption = HERE,
    database: DatabaseOption = None,
) -> None:
    """Show the tokens, without their secrets."""
    with local_caller(project, database) as caller, caller.read() as context:
        tokens, now = ListTokens(revoked=revoked).run_in(context), context.tx.now
    if as_json:
        print_json(tokens)
        return
    if not tokens:
        print("There are no tokens. Make one: maestro-queues token create NAME --role ROLE")
        return
    zone = caller.zone
    rows = []
    for token in tokens:
        state = "revoked" if token.revoked_at else "live"
        if token.expires_at and not token.revoked_at:
            state = (
                "expired" if token.expires_at <= now else f"until {token.expires_at.astimezone(zone):%Y-%m-%d %H:%M}"
            )
        queues = "all" if token.queues is None else ", ".join(token.queues)
        created = f"{token.created_at.astimezone(zone):%Y-%m-%d}"
        rows.append((token.name, token.role.value, queues, ", ".join(token.groups), created, state))
    print_table(("Name", "Role", "Queues", "Groups", "Created", "State"), rows)


@app.command()
def revoke(name: str, project: ProjectOption = HERE, database: DatabaseOption = None) -> None:
    """Refuse a token from its next request on."""
    with local_caller(project, database) as caller:
        caller.run(RevokeToken, name=name)
    print(f"The token '{name}' is revoked.")
