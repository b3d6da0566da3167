"""Put a population's flags into words: what was checked, how it came out, and what to do about it."""

from collections.abc import Collection, Mapping, Sequence
from functools import cache

import yaml

from rarecells import wording
from rarecells.report.page import Card, Check, resource


@cache
def descriptions(method: str) -> dict[str, dict[str, str]]:
    return dict(yaml.safe_load(resource("checks.yaml"))[method])


def checks_of(
    method: str,
    flags: Sequence[str],
    measured: Mapping[str, str],
    untested: Collection[str],
    irrelevant: Collection[str] = (),
) -> list[Check]:
    """A flag starts with its check's name, and may go on with a detail. measured: by check."""
    raised = {flag.partition(" ")[0]: flag for flag in flags if flag}
    known, checks = descriptions(method), []
    for name in (name for name in known | raised if name not in irrelevant):
        about = known.get(name, {"title": name, "advice": ""})
        result = "flagged" if name in raised else "untested" if name in untested else "passed"
        detail = raised.get(name, name).removeprefix(name).strip().removeprefix("of ") or measured.get(name, "")
        advice = about.get("to_run", "") if result == "untested" else about["advice"]
        checks.append(Check(about["title"], result, detail, advice))
    return checks


def verdict(checks: Sequence[Check]) -> str:
    if flagged := flag_words(checks):
        return f"⚠ {flagged}"
    n_passed = sum(check.result == "passed" for check in checks)
    left = f", {len(checks) - n_passed} not run" * (n_passed < len(checks))
    tick = "✓ " * (2 * n_passed > len(checks))
    return f"{tick}{n_passed} passed{left}" if n_passed else "Not checked"


def flag_words(checks: Sequence[Check]) -> str:
    flagged = (check for check in checks if check.result == "flagged")
    return "; ".join(check.title + f": {check.measured}" * bool(check.measured) for check in flagged)


def headline(cards: Sequence[Card], among: str) -> str:
    number = wording.counted(len(cards), "rare population") if cards else "No rare population"
    found = f"{number} {'were' if len(cards) > 1 else 'was'} found among {among}"
    n_flagged = sum(any(check.result == "flagged" for check in card.checks) for card in cards)
    return f"{found}; {n_flagged} {'has' if n_flagged == 1 else 'have'} a warning." if n_flagged else f"{found}."
