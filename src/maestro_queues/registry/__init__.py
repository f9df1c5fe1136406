"""Templates for the typed nodes of a diagram."""

from maestro_queues.registry.catalog import get_template, list_templates, search_templates
from maestro_queues.registry.filling import fill_template
from maestro_queues.registry.template import Template

__all__ = ["Template", "fill_template", "get_template", "list_templates", "search_templates"]
