"""Instances saved in format 1, which kept a refusal only in the variables and not on the tokens."""

from maestro_queues.diagram.model import Behaviour
from maestro_queues.engine.element import Element
from maestro_queues.engine.refusals import Carried, Stage
from maestro_queues.engine.tokens import Token
from maestro_queues.engine.workflow import MaestroWorkflow


def carry_stored_refusal(workflow: MaestroWorkflow) -> None:
    """Which token refused was not saved, so every one carries it: unread, unless it is past a branch for it."""
    variables, store, diagram = workflow.program.variables, workflow.data, workflow.program.diagram
    reported = [variable for variable in variables.outcome_ids if variables.is_reported(store, variable)]
    if not reported or not workflow.live:
        return
    outcome = store[reported[0]]
    values = {variable: store.pop(variable) for variable in variables.refusal_ids if store.get(variable) is not None}
    waiting = {token.task_spec.bpmn_id for token in workflow.live.values()}
    done = (each for each in reversed(workflow.path) if each not in waiting)
    element = next((each for each in done if diagram.nodes[each].behaviour is Behaviour.HANDLER), workflow.path[-1])
    refusal = workflow.refusals.add(outcome, element, values)
    # Format 1 let a branch lead straight to a Successful mark, and the instance cannot move to a mended diagram.
    refusal.reviewed = True
    for token in workflow.live.values():
        token.carried = Carried(refusal, Stage.UNREAD)
    past_a_branch = diagram.downstream(_branches_taken(workflow, next(iter(workflow.live.values()))))
    for token in workflow.live.values():
        if token.task_spec.bpmn_id in past_a_branch:
            token.carried = Carried(refusal, Stage.ON_BRANCH)
        if token.task_spec.repeated:
            token.parent.from_rounds = token.carried
    # A loop that is under way was entered before the refusal, unless by its branch. Its other rounds go on.
    for token in workflow.live.values():
        if token.from_rounds is not None and token.is_held_back:
            token.carried = None


def _branches_taken(workflow: MaestroWorkflow, token: Token) -> list[str]:
    """The first elements of the refusal's branches that the run has been along."""
    processes = (workflow.spec, *workflow.subprocess_specs.values())
    specs: list[Element] = [spec for process in processes for spec in process.task_specs.values()]
    starts = []
    for spec in specs:
        taken = [route for route in (*spec.routes, spec.default) if route and route.flow in workflow.flows]
        starts += [route.target.bpmn_id for route in spec.refusal_branches(token, taken)]
    return starts
