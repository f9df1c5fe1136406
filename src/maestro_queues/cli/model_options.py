"""Options that are made from the fields of an operation's command, so that a new field needs no code here."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, make_dataclass
from typing import Any

import typer
from typer.core import TyperCommand

from maestro_queues.cli.options import named_values
from maestro_queues.errors import Invalid
from maestro_queues.operations.command import Input
from maestro_queues.operations.forms import FormField, form_fields

_METAVARS = {"text": "TEXT", "number": "N", "value": "JSON", "object": "JSON", "assignments": "PATH=JSON"}


@dataclass(frozen=True)
class Spelling:
    """For a field whose option is not simply --its-name. `--this/--that` stands for a field's two choices."""

    option: str = ""
    metavar: str = ""
    help: str = ""
    read: Callable[[str], Any] | None = None


@dataclass(frozen=True)
class ModelOptions:
    """The values are passed on as typed, so that a bad one is refused as in the API and the console."""

    model: type[Input]
    spellings: Mapping[str, Spelling] = field(default_factory=dict)
    without: Collection[str] = ()
    repeatable: bool = False

    def given(self, ctx: typer.Context) -> dict[str, Any]:
        values = {}
        for each in self.fields():
            if (typed := ctx.meta.get(self._key(each))) not in (None, [], ()):
                values[each.name] = self._read(each, typed)
            elif each.required:
                # Typer would name only the first of two opposite switches, which reads as advice to choose it.
                raise Invalid(f"Pass {self.option(each).replace('/', ' or ')}. {each.description}")
        return values

    def fields(self) -> list[FormField]:
        return [each for name, each in form_fields(self.model).items() if name not in self.without]

    def option(self, each: FormField) -> str:
        words = each.name.replace("_", "-")
        usual = f"--{words}/--not-{words}" if each.kind == "switch" and each.default is not False else f"--{words}"
        return self._spelling(each).option or usual

    def declarations(self) -> list[tuple[str, Any, Any]]:
        return [(self._key(each), self._type(each), self._declare(each)) for each in self.fields()]

    def _spelling(self, each: FormField) -> Spelling:
        return self.spellings.get(each.name, Spelling())

    def _key(self, each: FormField) -> str:
        return f"{self.model.__name__.lower()}_{each.name}"

    def _type(self, each: FormField) -> Any:
        if each.kind == "switch" and "/" not in self.option(each):
            return bool | None
        if "/" in self.option(each):
            return list[bool] | None
        return list[str] | None if self.repeatable or each.is_list or each.kind == "assignments" else str | None

    def _declare(self, each: FormField) -> Any:
        spelling = self._spelling(each)
        choices = f" Choices: {', '.join(each.choices)}." if each.choices and "/" not in self.option(each) else ""
        default = f" Default: {each.default}." if each.default or (each.kind, each.default) == ("number", 0) else ""
        return typer.Option(
            None,
            self.option(each),
            metavar=spelling.metavar or _METAVARS.get(each.kind, each.name.split("_")[-1].upper()),
            help=spelling.help or f"{each.description}{choices}{default}{' Required.' * each.required}",
            show_default=False,
            expose_value=False,
            callback=_keep,
        )

    def _read(self, each: FormField, typed: Any) -> Any:
        option = self.option(each)
        if "/" in option:
            if len(set(typed)) > 1:
                raise Invalid(f"Pass only one of {option.replace('/', ' and ')}.")
            return each.choices[0 if typed[0] else 1] if each.choices else typed[0]
        if each.kind == "assignments":
            return named_values(typed, option)
        return (self._spelling(each).read or each.read)(typed) if isinstance(typed, str) else typed


def with_options(*groups: ModelOptions) -> type[TyperCommand]:
    """For `app.command(cls=...)`. The command reads them with `ModelOptions.given`."""

    class Command(TyperCommand):
        def __init__(self, name: str, *, params: list[Any], **settings: Any) -> None:
            # Typer makes options only of a callable's parameters, which a dataclass's fields are.
            record = typer.Typer(add_completion=False)
            declared = [each for group in groups for each in group.declarations()]
            record.command()(make_dataclass("Options", declared))
            super().__init__(name, params=[*typer.main.get_command(record).params, *params], **settings)

    return Command


def _keep(ctx: typer.Context, param: typer.CallbackParam, value: Any) -> None:
    ctx.meta[str(param.name)] = value
