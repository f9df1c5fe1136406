"""A message names the command or the option that decides. In the console, that is a button or a field of the form."""

import re

_CURES = {
    r"Choose --resume .*?in the API\)\.": (
        "Under “Finished steps”, choose Resume to use their results, or Repeat to run them again."
    ),
    r"Retry the item with --resume to go on past it, or with --repeat to run it again\.": (
        "Retry the item. Under “Finished steps”, choose Resume to go on past it, or Repeat to run it again."
    ),
    r"then run `items resolve \d+ --done` or `items resolve \d+ --not-done`\.": "then choose Resolve on the item.",
    r", with `items resolve`\.": ".",
}
_OPTION = re.compile(
    r"--column (?P<control>reference|priority|deadline|postpone)=\w*"
    r"|--(?P<option>sheet|header-row|day-order|decimal-mark|encoding|delimiter|hidden-rows|group-by|ignore-column"
    r"|totals|changed-duplicates)\b"
)
_SETTING = re.compile(r" \([^()]* in maestro\.toml\)")
_FORM_FIELDS = {"day-order": "Dates like 10/07/2026"}


def in_console_words(text: str) -> str:
    """Only whole phrases of ours are changed, so any text may be passed."""
    for phrase, cure in _CURES.items():
        text = re.sub(phrase, cure, text)
    return text


def in_upload_words(text: str) -> str:
    """For what is said of a file while its form is on the page."""

    def field(found: re.Match[str]) -> str:
        name = f"{found['control']}-column" if found["control"] else found["option"]
        return f"“{_FORM_FIELDS.get(name, name.replace('-', ' ').capitalize())}”"

    return _OPTION.sub(field, _SETTING.sub("", text))
