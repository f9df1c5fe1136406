"""The bases of request and reply bodies."""

from typing import Annotated

from fastapi import Path, Query
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from maestro_queues.jsondata import checked_text

LARGEST_ID = 2**63 - 1

Id = Annotated[int, Path(ge=1, le=LARGEST_ID)]
PageSize = Annotated[int, Query(ge=1, le=1000)]
Text = Annotated[str, AfterValidator(lambda text: checked_text(text, "the request"))]
"""Text that may be sent to the database."""
When = Annotated[str, Field(max_length=100)]
"""A time or a duration, still to be read."""


class Body(BaseModel):
    """A misspelt field is refused, not ignored."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)


class Reply(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True, json_schema_serialization_defaults_required=True)
