"""An operation is a command, which is what someone asks for, and a view, which is what they are shown.

A command's fields are its options on the command line, its body or query in the API, and its form in the console.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from types import GenericAlias
from typing import Any, ClassVar, Generic, Self, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError, model_validator

from maestro_queues.access.principal import Principal
from maestro_queues.access.roles import Right
from maestro_queues.errors import Invalid, did_you_mean
from maestro_queues.operations.caller import Caller, Context
from maestro_queues.store.connect import LockBusy

Result = TypeVar("Result")


class Input(BaseModel):
    """Values that someone gave. Text, as a form or a command line has it, is read as the field's type."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise Invalid(first_mistake(error.errors())) from error

    def given(self, *, but: str = "") -> dict[str, Any]:
        """The values that were not left to their defaults, as `parse` takes them."""
        fields = type(self).model_fields
        return {fields[name].alias or name: getattr(self, name) for name in self.model_fields_set - {but}}

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_fields(cls, given: Any) -> Any:
        """A misspelt condition must not widen what an action reaches."""
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in given if isinstance(given, dict) else ():
            if key not in known:
                raise Invalid(f"There is no such field as '{key:.80}'.{did_you_mean(key[:80], known)}")
        return given


class Command(Input, Generic[Result]):
    """Subclass this one for work of several transactions, and otherwise Query or Update."""

    right: ClassVar[Right]
    beyond_queues: ClassVar[str | None] = None
    """Set if it reaches every queue. It completes "a token that is limited to some queues may not ..."."""
    is_remembered: ClassVar[bool] = True
    """Whether its view may be stored, to answer a repeated request."""

    def __class_getitem__(cls, result: Any) -> Any:
        """No field has the result's type, and a model for each one, as pydantic would build, slows every start."""
        return GenericAlias(cls, result)

    def run(self, caller: Caller) -> Result:
        self.authorize(caller.principal)
        return self.perform(caller)

    @classmethod
    def authorize(cls, principal: Principal) -> None:
        principal.require(cls.right)
        if cls.beyond_queues is not None:
            principal.require_every_queue(cls.beyond_queues)

    def perform(self, caller: Caller) -> Result:
        raise NotImplementedError

    @classmethod
    @cache
    def result_type(cls) -> Any:
        bases = (base for each in cls.__mro__ for base in vars(each).get("__orig_bases__", ()))
        return next(result for base in bases for result in get_args(base))

    def to_json(self, result: Result) -> Any:
        return _adapter(self.result_type()).dump_python(result, mode="json")

    def to_json_text(self, result: Result) -> bytes:
        return _adapter(self.result_type()).dump_json(result)


class Query(Command[Result]):
    """Reads, in one transaction."""

    right = Right.READ
    is_remembered = False

    def perform(self, caller: Caller) -> Result:
        with caller.read() as context:
            return self.run_in(context)

    def run_in(self, context: Context) -> Result:
        """As part of a transaction that does more."""
        self.authorize(context.principal)
        return context.viewer.show(self.answer(context))

    def answer(self, context: Context) -> Result:
        raise NotImplementedError


class Update(Command[Result]):
    """Changes something, in one transaction. A refusal has changed nothing."""

    right = Right.OPERATE

    def perform(self, caller: Caller) -> Result:
        work = self.work_for(caller)
        while True:
            with suppress(LockBusy), caller.write() as context:
                return work(context)

    def run_in(self, context: Context) -> Result:
        """As part of a transaction that does more."""
        self.authorize(context.principal)
        return context.viewer.show(self.apply(context))

    def work_for(self, caller: Caller) -> Callable[[Context], Result]:
        """Its part of a transaction, with the result as the caller may see it."""
        work = self.prepare(caller)
        return lambda context: context.viewer.show(work(context))

    def prepare(self, caller: Caller) -> Callable[[Context], Result]:
        """Override this in place of `apply` to do slow work first. On SQLite, a write holds up every other writer."""
        return self.apply

    def apply(self, context: Context) -> Result:
        raise NotImplementedError


@cache
def _adapter(result_type: Any) -> TypeAdapter[Any]:
    return TypeAdapter(result_type)


def first_mistake(mistakes: Sequence[Mapping[str, Any]]) -> str:
    """Of those that pydantic found. It never quotes the value, which may be sensitive or huge."""
    first, *others = mistakes
    place = ".".join(str(part)[:100] for part in first["loc"]) or "The request"
    more = f" ({len(others):,} more after this one.)" if others else ""
    return f"{place}: {first['msg'].removeprefix('Value error, ').rstrip('.')}.{more}"
