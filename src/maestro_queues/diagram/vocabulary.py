"""The variables that the pattern gives a meaning to, whether or not a diagram declares them."""

ITEM = "queueItem"
SOURCE = "sourceItems"
OUTCOME = "itemOutcome"
OUTCOMES = ("success", "failure", "defer")
MARK_INPUTS = (
    *("itemOutput", "itemAnalytics"),
    *("failureType", "failureReason", "failureDetail"),
    *("postponeUntil", "postponeDeadline"),
)
VERDICT = (OUTCOME, *MARK_INPUTS)
"""The keys of what `success()`, `failure()` and `defer()` return."""

_FAILURE_TYPES = dict.fromkeys(("business", "businessrule", "user"), "business") | dict.fromkeys(
    ("technical", "application", "system"), "technical"
)


def failure_type(written: str) -> str | None:
    """`business` or `technical`, for any of the ways in which diagrams write them. None for another word."""
    return _FAILURE_TYPES.get("".join(written.casefold().split()).removesuffix("exception").removesuffix("error"))


def severity(outcome: object) -> int:
    """Where outcomes meet, the greater one stands. It is 0 for any that is no refusal."""
    return 2 if outcome == "failure" else 1 if outcome == "defer" else 0
