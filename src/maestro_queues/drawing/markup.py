"""Tags as text. Everything that is not already `Markup` is escaped, so a name can never become an element."""

from markupsafe import Markup, escape


def tag(name: str, /, *children: str, **attributes: str | float | None) -> Markup:
    """`class_` is `class`, and `data_id` is `data-id`. Attributes that are None or empty are left out."""
    written = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{escape(value) if isinstance(value, str) else number(value)}"'
        for key, value in attributes.items()
        if value is not None and value != ""
    )
    return Markup(f"<{name}{written}>{''.join(map(escape, children))}</{name}>")


def number(value: float) -> str:
    return f"{value:.1f}".removesuffix(".0")


def placed(x: float, y: float, *children: str, turn: float = 0) -> Markup:
    rotation = f" rotate({number(turn)})" if turn else ""
    return tag("g", *children, transform=f"translate({number(x)} {number(y)}){rotation}")
