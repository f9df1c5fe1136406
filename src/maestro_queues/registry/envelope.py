"""The JSON that UiPath's own `registry` command prints, so that scripts written for it work here."""

from typing import Any

from maestro_queues.registry.template import Field, Template


def listed(templates: list[Template], *, searched: bool = False) -> dict[str, Any]:
    rows = [{**_summary(each), "RequiresDiscovery": "No" if each.binding == "none" else "Yes"} for each in templates]
    data = {"ExtensionTypes": rows, "Connectors": [], "Processes": [], "ProcessesByType": {}}
    return {"Result": "Success", "Code": "RegistrySearchSuccess" if searched else "RegistryListSuccess", "Data": data}


def detailed(template: Template, xml: str | None = None) -> dict[str, Any]:
    """`xml` is the filled node, when there is one."""
    payload = next((field for field in template.fields if field.place == "input"), None)
    output = template.output
    binding = {"Resource": template.binding, "ContextField": "name", "PropertyAttribute": "name"}
    details = {
        **_summary(template),
        "RequiresDiscovery": template.binding != "none",
        "Placements": [f"bpmn:{element}" for element in template.elements],
        "ContextFields": [_field(field) for field in template.fields if field.place == "context"],
        "InputFields": [_field(field) for field in template.fields if field.place != "context"],
        "InputName": payload and payload.name,
        "InputTarget": next((target for target in ("body", "bodyField") if f'target="{target}"' in template.xml), None),
        "OutputName": output and output.name,
        "OutputType": output and output.type,
        "OutputSource": output and output.source,
        "UseRelativeSource": output is not None and output.source == f"={output.name}",
        "BindingInfo": None if template.binding == "none" else binding,
        "IsDynamic": False,
        "XmlTemplate": xml or template.xml,
        "DiscoveryNotes": template.notes,
    }
    return {"Result": "Success", "Code": "RegistryGetSuccess", "Data": {"ExtensionType": details}}


def failed(message: str) -> dict[str, Any]:
    return {"Result": "Failure", "Message": message}


def _summary(template: Template) -> dict[str, Any]:
    kinds = {field.type for field in template.fields if field.place == "input"}
    return {
        "ExtensionType": template.type,
        "Label": template.label,
        "BpmnElement": f"bpmn:{template.elements[0]}",
        "ExtensionTag": f"uipath:{template.tag}",
        "InputPattern": "mergedBody" if "json" in kinds else "separateInputs" if kinds else "none",
        "BindingPattern": template.binding,
    }


def _field(field: Field) -> dict[str, Any]:
    return {
        "Name": field.name,
        "Place": field.place,
        "Type": field.type,
        "Required": field.required,
        "Description": field.description,
        "Aliases": list(field.aliases),
        "Choices": list(field.choices),
    }
