"""Every extension that we know, either because it runs or because it changes no run. Any other is refused."""

from maestro_queues.diagram.spiff_extensions import CAMUNDA

DESCRIPTIVE_NAMESPACES = (
    *("www.w3.org/2001/XMLSchema", "www.w3.org/XML/", "www.omg.org/spec/BPMN/non-normative/", "www.omg.org/spec/DD/"),
    *("www.omg.org/spec/BPMN/20100524/DI", "bpmn.io/schema/bpmn/biocolor", "camunda.org/schema/modeler"),
    *("www.signavio.com", "www.trisotech.com/2015/triso/modeling", "trisotech.com/feed", "www.bizagi.com"),
    *("www.boc-group.com", "bpmn.sourceforge.net", "www.itp-commerce.com", "www.bpsim.org", "flowable.org/design"),
)
"""How these begin, after the scheme. They hold colours, layout, simulation figures and modelers' own notes."""

_ROWS = frozenset({"type", "context", "input", "output"})
UIPATH_RUNS: dict[str, frozenset[str]] = {
    "extensionElements": frozenset(
        {"variables", "bindings", "activity", "event", "mapping", "retry", "errorMapping", "loopCharacteristics"}
        | {"scriptVersion"}
    ),
    "variables": frozenset({"input", "output", "inputOutput"}),
    "bindings": frozenset({"binding"}),
    **dict.fromkeys(("activity", "event", "mapping"), _ROWS),
    "context": frozenset({"input"}),
    "retry": frozenset({"errorDefinition"}),
    "errorMapping": frozenset({"error"}),
    "error": frozenset({"detail"}),
}
"""UiPath's elements that run, by the element that holds them."""

UIPATH_INERT = frozenset(
    {"migrationVersion", "entryPointId", "tags", "intsvcActivityConfig", "caseManagement", "skipPause"}
    | {"inputSchema", "outputSchema"}
)
UIPATH_LABELS = frozenset({"taskType", "taskTemplate"})
"""Attributes of BPMN's elements."""

UIPATH_SETTINGS: dict[str, frozenset[str]] = {
    **dict.fromkeys(("activity", "event", "mapping"), frozenset({"skipCondition"})),
    "retry": frozenset(
        {"maxRetryCount", "retryBackoff", "retryBackoffType", "exponentialBase", "maxDuration", "retryAllErrors"}
    ),
    "errorDefinition": frozenset({"errorRef"}),
    "error": frozenset({"errorRef", "priority", "retryable", "detail", "condition"}),
    "loopCharacteristics": frozenset({"inputCollection", "inputElement"}),
}
"""All the attributes of the elements that steer a run, besides `id`, `name` and `version`."""

UIPATH_ROW_SETTINGS = ("value", "source", "target", "var", "type", "default", "options", "custom")
"""Maestro's designer adds many notes of its own to rows and declarations, so there only a misspelling is refused."""

CAMUNDA_INERT_ATTRIBUTES = frozenset(
    {"async", "asyncBefore", "asyncAfter", "exclusive", "jobPriority", "taskPriority", "historyTimeToLive"}
    | {"versionTag", "isStartableInTasklist", "diagramRelationId"}
    | {"modelerTemplate", "modelerTemplateVersion", "modelerTemplateIcon"}
)
CAMUNDA_INERT = frozenset({"properties", "userTask", "versionTag"})
"""Of Camunda 7 and 8 alike."""

CAMUNDA_LISTS = frozenset({"inputOutput", "ioMapping", "taskHeaders", "executionListeners", "formData"})
"""Modelers leave these behind when their last entry is deleted."""

DECISION_ATTRIBUTES = frozenset(
    f"{{{CAMUNDA}}}{name}" for name in ("decisionRef", "resultVariable", "mapDecisionResult")
)

CURES = {
    **dict.fromkeys(
        ("inputOutput", "ioMapping", "in", "out"), "Map variables with uipath:input and uipath:output rows"
    ),
    **dict.fromkeys(("resultVariable", "assignment", "transformation"), "Set the variable with a uipath:output row"),
    **dict.fromkeys(
        ("taskDefinition", "class", "delegateExpression", "expression", "topic", "type", "connector"),
        "Bind a Python handler to the step",
    ),
    **dict.fromkeys(
        ("assignee", "candidateUsers", "candidateGroups", "assignmentDefinition", "resourceAssignmentExpression"),
        "Say who decides in the context row 'assignee'",
    ),
    **dict.fromkeys(("formData", "formKey", "formDefinition"), "Put the form in the context row 'form'"),
    **dict.fromkeys(("subscription", "correlationSubscription"), "Correlate with the input row 'Reference'"),
    **dict.fromkeys(("collection", "elementVariable", "loopCharacteristics"), "Use uipath:loopCharacteristics"),
    "script": "Write the script in JavaScript, in the task's own script element",
    "failedJobRetryTimeCycle": "Use uipath:retry",
}
"""What to write in place of another engine's extension."""
