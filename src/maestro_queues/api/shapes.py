"""The bases of request and reply bodies."""

from typing import Annotated

from fastapi import Path, Query
from pydantic import BaseModel, ConfigDict

LARGEST_ID = 2**63 - 1

Id = Annotated[int, Path(ge=1, le=LARGEST_ID)]
PageSize = Annotated[int, Query(ge=1, le=1000)]


class Body(BaseModel):
    """A misspelt field is refused, not ignored."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)


class Reply(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True, json_schema_serialization_defaults_required=True)
