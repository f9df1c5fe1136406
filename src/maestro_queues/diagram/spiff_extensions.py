"""The extensions that a Python diagram may hold."""

SPIFF = "http://spiffworkflow.org/bpmn/schema/1.0/core"
CAMUNDA = "http://camunda.org/schema/1.0/bpmn"

_ACTIVITIES = frozenset(
    {"task", "serviceTask", "sendTask", "receiveTask", "userTask", "manualTask", "scriptTask", "businessRuleTask"}
    | {"callActivity", "subProcess", "transaction"}
)
_MESSAGES = frozenset({"message", "messageEventDefinition", "sendTask", "receiveTask"})
_THROWN = frozenset({"signal", "error", "escalation"})

RUNS: dict[str, frozenset[str]] = {
    "preScript": _ACTIVITIES,
    "postScript": _ACTIVITIES,
    "serviceTaskOperator": frozenset({"serviceTask"}),
    "calledDecisionId": frozenset({"businessRuleTask"}),
    "messagePayload": _MESSAGES,
    "messageVariable": _MESSAGES,
    "processVariableCorrelation": _MESSAGES,
    "payloadExpression": _THROWN,
    "variableName": _THROWN | {"userTask"},
    "taskMetadataValues": frozenset({"userTask", "manualTask"}),
}
"""Spiff's elements that run, each with the BPMN elements that it may extend."""

INERT = frozenset({"properties", "instructionsForEndUser", "unitTests", "category", "allowGuest", "signalButtonLabel"})
"""Spiff's elements that change no run. A user task shows its instructions, and finds its form among its properties."""

ATTRIBUTES = frozenset({"scriptsOnInstances", "isMatchingCorrelation", "isOutputSynced"})
"""Spiff's attributes. The first runs, and the others are the modeler's own."""
