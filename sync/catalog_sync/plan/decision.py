"""Whether a single value may be changed: the same for a description, a domain or a property."""

from catalog_sync.core.problem import Problem
from catalog_sync.core.table import Text
from catalog_sync.plan.draft import Draft
from catalog_sync.plan.policy import Policy


def may_change(
    draft: Draft,
    policy: Policy,
    key: str,
    subject: str,
    wanted: Text,
    stored: str | None,
    lost: str,
    holder: str = "the catalog",
) -> bool:
    """If not, says why. `lost` is what readers would no longer see."""
    if stored is not None and not policy.may_replace(key, stored.strip()):
        message = f"For {subject}, {holder} has {excerpt(stored)}, which was not from Git. It was left."
        path = wanted.location.path
        take = (
            f"Take it with `catalog-sync import datahub {path}`"
            if holder == "the catalog"
            else "Copy it into the sidecar"
        )
        fix = f"{take}, or overwrite it with `catalog-sync run {path}`."
        draft.problems.append(Problem("drift", message, fix, wanted.location, "warning"))
        return False
    if lost and policy.holds(wanted.value):
        message = f"For {subject}, {excerpt(lost)} was not cleared."
        draft.problems.append(Problem("clear-held", message, "", wanted.location, "warning"))
        return False
    return True


def provenance(policy: Policy, key: str, old: str) -> str:
    return "the old text was not from Git" if old and policy.was_in_git(key, old) is False else ""


def excerpt(text: str, most: int = 120) -> str:
    line = " ".join(text.split())
    return f'"{line if len(line) <= most else line[: most - 1] + "…"}"'
