"""Whether a single value may be changed: the same for a description, a domain or a property."""

from catalog_sync.catalog.draft import Draft
from catalog_sync.model.problem import Location, Problem
from catalog_sync.model.secrets import cut_short
from catalog_sync.model.table import Text, trimmed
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
    if stored is not None and not policy.may_replace(key, trimmed(stored)):
        message = f"For {subject}, {holder} has {excerpt(stored)}, which was not from Git. It was left."
        path = wanted.location.path
        take = (
            f"Take it with `catalog-sync import datahub {path}`"
            if holder == "the catalog"
            else "Copy it into the sidecar"
        )
        fix = f"{take}, or overwrite it with `catalog-sync run {path}`."
        draft.problems.append(drift(policy, message, fix, wanted.location))
        return False
    if lost and policy.holds(wanted.value):
        message = f"For {subject}, {excerpt(lost)} was not cleared."
        draft.problems.append(Problem("clear-held", message, "", wanted.location, "warning"))
        return False
    return True


def drift(policy: Policy, message: str, fix: str, location: Location | None) -> Problem:
    if policy.is_behind:
        message, fix = "A later commit has published to this table, so what differs was left.", "Update this checkout."
    return Problem("drift", message, fix, location, "warning")


def left_in_place(policy: Policy, subject: str, location: Location | None = None) -> Problem:
    """Report something that this tool added, and that no commit in this checkout's history asked for."""
    message = f"The catalog has {subject}, which this tool added from no commit that it knows. It was left."
    fix = "If this checkout is the newest, remove it with `catalog-sync run` and the sidecar's path."
    return drift(policy, message, fix, location)


def provenance(policy: Policy, key: str, old: str) -> str:
    return "the old text was not from Git" if old and policy.was_in_git(key, old) is False else ""


def excerpt(text: str, most: int = 120) -> str:
    line = " ".join(text.split())
    return f'"{cut_short(line, most)}"'
