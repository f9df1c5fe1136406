"""`deploy`: what putting this folder into use would do."""

import json

import typer

from maestro_queues.cli.display import counted, print_json, print_named, say
from maestro_queues.cli.options import HERE, DatabaseOption, JsonOption, ProjectOption
from maestro_queues.operations.deploys.checking import check_deploy
from maestro_queues.operations.deploys.findings import DeployCheck, DeployFinding
from maestro_queues.runtime.workspace import Workspace

app = typer.Typer(name="deploy", no_args_is_help=True)


@app.command()
def check(as_json: JsonOption = False, project: ProjectOption = HERE, database: DatabaseOption = None) -> None:
    """Compare this folder with a live database, and change nothing. Exits 1 if deploying it would do harm.

    It names the instances that would be stranded, the steps that could run again, the rules that would change, and the
    items that a new schema would refuse. It imports the handlers, runs none, and prints no item's data.
    """
    with Workspace.open(project, database) as workspace:
        found = check_deploy(workspace)
    if as_json:
        print_json(found)
    else:
        _print_check(found)
    raise typer.Exit(found.harm)


def _print_check(found: DeployCheck) -> None:
    if found.upgrades_from is not None:
        say(f"The database would be upgraded from format {int(found.upgrades_from)}, and that cannot be undone.")
        say("Stop every worker and server first, and make a backup.")
    for name in found.new_queues:
        say(f"New queue: {name}")
    for rule in found.rules:
        before, after = (json.dumps(value, ensure_ascii=False) for value in (rule.before, rule.after))
        say(f"Rule of {rule.queue}: {rule.setting} changes from {before} to {after}. {rule.consequence or ''}".strip())
    for finding in found.findings:
        _print_finding(finding)
    if found.more_findings:
        say(f"And {found.more_findings:,} more.")
    say(f"This deploy would do {'' if found.harm else 'no '}harm to {found.database}. Nothing was changed.")


def _print_finding(finding: DeployFinding) -> None:
    place = [f"{'queue' if finding.role == 'performer' else 'dispatcher'} {finding.name}"]
    place += [f"version {finding.version}"] if finding.version else []
    place += [counted(finding.count, "instance" if finding.instance_ids else "item")] if finding.count else []
    say(f"{'Harm' if finding.harm else 'Note'} ({', '.join(place)}):")
    for line in (*finding.message.splitlines(), *filter(None, [finding.cure])):
        say(f"  {line}")
    print_named("Instances", finding.instance_ids, finding.count)
    print_named("Items", finding.item_ids, finding.count)
