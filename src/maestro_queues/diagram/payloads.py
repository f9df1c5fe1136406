"""Reads UiPath's extension elements: variables, bindings, wrappers, retries and error mappings."""

from collections.abc import Iterator, Mapping
from typing import Any, cast

from maestro_queues.diagram.document import UIPATH, Element, child, children, extensions, flag, line_of, tag_of, text_of
from maestro_queues.diagram.model import Binding, ErrorMapping, Retry, Row, Variable, Wrapper


def read_variables(owner: Element, scope: str | None) -> Iterator[Variable]:
    for block in extensions(owner, "variables"):
        for element in children(block, "input", "output", "inputOutput", namespace=UIPATH):
            identity = element.get("id") or element.get("name", "")
            yield Variable(
                id=identity,
                name=element.get("name") or identity,
                type=element.get("type", "any"),
                direction=cast(Any, tag_of(element)),
                default=element.get("default") or None,
                schema=text_of(element),
                element=element.get("elementId"),
                scope=scope,
                line=line_of(element),
            )


def read_bindings(owner: Element) -> Iterator[Binding]:
    for block in extensions(owner, "bindings"):
        for element in children(block, "binding", namespace=UIPATH):
            yield Binding(
                id=element.get("id") or element.get("name", ""),
                name=element.get("name", ""),
                default=element.get("default"),
                resource=element.get("resource"),
                line=line_of(element),
            )


def read_wrapper(node: Element) -> Wrapper | None:
    """A node should have one wrapper. Where it has several, their rows add up and the most telling type wins."""
    wrappers = sorted(extensions(node, "activity", "event", "mapping"), key=lambda each: tag_of(each) == "mapping")
    if not wrappers:
        return None
    typed = next((found for each in wrappers for found in children(each, "type", namespace=UIPATH)), None)
    contexts = [context for each in wrappers for context in children(each, "context", namespace=UIPATH)]
    return Wrapper(
        tag=tag_of(wrappers[0]),
        type=None if typed is None else typed.get("value", "").strip() or text_of(typed),
        version=None if typed is None else typed.get("version"),
        context=_rows(contexts, "input"),
        inputs=_rows(wrappers, "input"),
        outputs=_rows(wrappers, "output"),
        skip_condition=next((text for each in wrappers if (text := each.get("skipCondition", "").strip())), None),
        line=line_of(wrappers[0]),
    )


def _rows(owners: list[Element], tag: str) -> tuple[Row, ...]:
    attribute = "value" if tag == "input" else "source"
    return tuple(
        Row(
            name=element.get("name", ""),
            value=element.get(attribute) or text_of(element) or element.get(attribute),
            type=element.get("type", ""),
            target=element.get("target"),
            var=element.get("var") or None,
            options=element.get("options"),
            custom=flag(element, "custom"),
            line=line_of(element),
        )
        for owner in owners
        for element in children(owner, tag, namespace=UIPATH)
    )


def read_retry(node: Element, codes: Mapping[str, str]) -> Retry | None:
    for element in extensions(node, "retry"):
        definitions = children(element, "errorDefinition", namespace=UIPATH)
        refs = tuple(ref for each in definitions if (ref := each.get("errorRef")))
        return Retry(
            max_count=element.get("maxRetryCount") or None,
            backoff=element.get("retryBackoff") or None,
            exponential=element.get("retryBackoffType", "").lower() == "exponential",
            base=element.get("exponentialBase") or None,
            max_duration=element.get("maxDuration") or None,
            all_errors=flag(element, "retryAllErrors"),
            refs=refs,
            codes=tuple(codes.get(ref, ref) for ref in refs),
            line=line_of(element),
        )
    return None


def read_error_mappings(node: Element, codes: Mapping[str, str]) -> tuple[ErrorMapping, ...]:
    mappings = []
    for block in extensions(node, "errorMapping"):
        for element in children(block, "error", namespace=UIPATH):
            ref, priority = element.get("errorRef") or None, element.get("priority", "").strip()
            mappings.append(
                ErrorMapping(
                    ref=ref,
                    code=codes.get(ref, ref) if ref else None,
                    condition=element.get("condition", "").strip() or None,
                    detail=element.get("detail") or text_of(child(element, "detail", namespace=UIPATH)),
                    retryable=flag(element, "retryable"),
                    priority=int(priority) if priority.isdecimal() and len(priority) < 10 else 0,
                    line=line_of(element),
                )
            )
    return tuple(sorted(mappings, key=lambda mapping: mapping.priority))
