"""The options with which every `items` command says which items it means."""

from maestro_queues.cli.model_options import ModelOptions, Spelling
from maestro_queues.operations.filters import ItemConditions

_TIMES = ("added_after", "added_before", "ended_after", "ended_before")

FILTERS = ModelOptions(
    ItemConditions,
    {
        "text": Spelling("--search"),
        "cause": Spelling(metavar="KEY", help="A group from `items failures`."),
        "dispatch": Spelling(metavar="ID"),
        "field": Spelling(metavar="PATH=VALUE"),
        **dict.fromkeys(_TIMES, Spelling(metavar="WHEN")),
    },
    without=["id"],
    # So that a second value is added or refused, and never silently replaces the first.
    repeatable=True,
)
