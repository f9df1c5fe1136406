"""A message names the command or the option that decides. In the console, that is a button or a field of the form."""

import re

_CURES = {
    r"Choose --resume .*?in the API\)\.": (
        "Under “Finished steps”, choose Resume to use their results, or Repeat to run them again."
    ),
    r"Retry the item with --resume to go on past it, or with --repeat to run it again\.": (
        "Retry the item. Under “Finished steps”, choose Resume to go on past it, or Repeat to run it again."
    ),
    r"If so, retry the item with --resume\. If it is work still to do, retry with --repeat\.": (
        "If so, retry the item with Resume under “Finished steps”. If it is work still to do, choose Repeat."
    ),
    r"the same work, retry the item with --resume\. If all are new, retry with --repeat\.": (
        "the same work, retry the item with Resume under “Finished steps”. If all are new, choose Repeat."
    ),
    r"with --resume if they were worked on earlier, or with --repeat if .*?in the API\)\.": (
        "and under “Finished steps” choose Resume if they were worked on earlier, or Repeat if they are still to do."
    ),
    r"run `instances migrate`, with --map \S+ if it was renamed, or with --map \S+ if it is gone or may run again\.": (
        "use “Move instances”, under the queue's Settings, to say what has become of it."
    ),
    r"then run `items resolve \d+ --done` or `items resolve \d+ --not-done`\.": "then choose Resolve on the item.",
    r", with `items resolve`\.": ".",
}
UPLOAD_LABELS = {
    **{f"{name}_column": f"{name.capitalize()} column" for name in ("reference", "priority", "deadline", "postpone")},
    "day_order": "Dates like 10/07/2026",
    "decimal_mark": "Decimal mark",
    "sheet": "Sheet",
    "header_row": "Header row",
    "delimiter": "Delimiter",
    "encoding": "Encoding",
    "group_by": "Group rows by",
    "ignore_column": "Ignore columns",
    "hidden_rows": "Hidden rows",
    "totals": "Totals and footers",
    "changed_duplicates": "Duplicates that differ",
}
_OPTION = re.compile(r"--column (?P<control>\w+)=\w*|--(?P<option>[a-z]+(?:-[a-z]+)*)")
_SETTING = re.compile(r" \([^()]* in maestro\.toml\)")


def in_console_words(text: str) -> str:
    """Only whole phrases of ours are changed, so any text may be passed."""
    for phrase, cure in _CURES.items():
        text = re.sub(phrase, cure, text)
    return text


def in_upload_words(text: str) -> str:
    """For what is said of a file while its form is on the page."""

    def field(found: re.Match[str]) -> str:
        name = f"{found['control']}_column" if found["control"] else found["option"].replace("-", "_")
        return f"“{UPLOAD_LABELS[name]}”" if name in UPLOAD_LABELS else found[0]

    return _OPTION.sub(field, _SETTING.sub("", text))
