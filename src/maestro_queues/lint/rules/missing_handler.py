"""Each step that needs a Python handler has one."""

from collections.abc import Iterator

from maestro_queues.diagram.behaviour import is_named
from maestro_queues.diagram.callees import called_name
from maestro_queues.diagram.rule_tasks import decision_name
from maestro_queues.errors import did_you_mean
from maestro_queues.lint.case import Case
from maestro_queues.lint.declared_handlers import UnreadableHandlers
from maestro_queues.lint.rule import Violation, at, rule


@rule("error", through_calls=True)
def check(case: Case) -> Iterator[Violation]:
    if (use := case.use) is None:
        return
    file = use.settings.handlers
    try:
        declared = use.handlers
    except UnreadableHandlers as error:
        yield Violation(case.diagram.process_id, case.diagram.line, f"The handlers of {use.section}: {error}")
        return
    unused = declared.steps.keys() - {
        name for node in case.diagram.handler_steps for name in (node.id, node.own_id, node.name)
    }
    for node in case.diagram.handler_steps:
        built_in = use.source and is_named(node, "fetch_source")
        if built_in or declared.find(node):
            continue
        place = f"in {file}" if file else f'in a file, and set handlers = "..." in {use.section}'
        cure = f'Write a function under @handler("{node.id}") {place}.{did_you_mean(node.id, unused)}'
        if wanted := called_name(node, case.diagram.process_of(node.id), use.bindings):
            cure = f"Nor does the project have a process '{wanted}'. Draw it, or: {cure}"
        elif wanted := decision_name(node, case.diagram.process_of(node.id), use.bindings):
            cure = f"Nor does a .dmn file of the project have the decision '{wanted}'. Add it, or: {cure}"
        if declared.certain:
            yield at(node, f"'{node.label}' has no handler. {cure}")
        else:
            message = f"No handler for '{node.label}' can be seen without running {file}. If it has none: {cure}"
            yield at(node, message, severity="warning")
