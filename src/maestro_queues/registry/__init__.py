"""Templates for the typed nodes of a diagram."""

from maestro_queues.registry.catalog import BareNode, find_template, get_template, list_templates, search_templates
from maestro_queues.registry.filling import fill_template
from maestro_queues.registry.template import Field, Output, Template

__all__ = [
    "BareNode",
    "Field",
    "Output",
    "Template",
    "fill_template",
    "find_template",
    "get_template",
    "list_templates",
    "search_templates",
]
