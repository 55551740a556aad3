"""`check`: whether tables are fit for use, by what the catalog says."""

import time
from collections.abc import Iterator, Sequence
from datetime import timedelta

from catalog_sync.catalog.protocol import Catalog, HasHealth, HidesChanges
from catalog_sync.catalog.tables import read_table, require_tables
from catalog_sync.commands.lookup import Lookup
from catalog_sync.model.codec import duration_text
from catalog_sync.model.ids import id_parts
from catalog_sync.model.kinds import DEPRECATED, DEPRECATION_NOTE, REPLACEMENT
from catalog_sync.model.problem import ConfigError, Exit
from catalog_sync.model.results.commands import CheckReport, Health, Signal, Verdict
from catalog_sync.model.state import TableState
from catalog_sync.pipeline.destination import Destinations
from catalog_sync.project.inventory import Inventory


def check(
    inventory: Inventory,
    destinations: Destinations,
    tables: Sequence[str],
    max_age: timedelta | None,
    fail_on_unknown: bool,
) -> CheckReport:
    if not tables:
        raise ConfigError("usage", "No table was named, so nothing would be checked.", "Name at least one.")
    lookup = Lookup(inventory)
    healths = []
    for template, urn in dict.fromkeys(map(lookup.identify, tables)):
        signals = list(_signals(destinations[template].catalog, urn, max_age))
        healths.append(Health(id_parts(urn)[1], urn, _verdict(signals, max_age), signals))
    failing = {"unfit", "unknown"} if fail_on_unknown else {"unfit"}
    has_failed = any(health.verdict in failing for health in healths)
    return CheckReport(healths, Exit.FILES if has_failed else Exit.DONE)


def _verdict(signals: list[Signal], max_age: timedelta | None) -> Verdict:
    if max_age is None:  # an unknown age matters only if there is a limit on it
        signals = [signal for signal in signals if signal.name != "last change"]
    statuses = {signal.status for signal in signals}
    if statuses & {"failed", "error"}:
        return "unfit"
    return "unknown" if "unknown" in statuses else "fit"


def _signals(catalog: Catalog, urn: str, max_age: timedelta | None) -> Iterator[Signal]:
    state = read_table(catalog, urn, [DEPRECATED])
    if state.is_deleted or not state.is_known:
        yield Signal("exists", "failed", "it is deleted" if state.is_deleted else "it is not in the catalog")
        return
    yield Signal("exists", "passed", "it is in the catalog")
    # The catalog shows a table and its siblings as one, and the primary one's deprecation comes first.
    siblings = [table for table in require_tables(catalog, state.siblings, [DEPRECATED]) if not table.is_deleted]
    family = [state, *siblings] if state.is_primary else [*siblings, state]
    if not isinstance(catalog, HasHealth):
        for name in ("not deprecated", "last change", "tests"):
            yield Signal(name, "unknown", "this cannot be checked in this catalog")
        return
    yield _deprecation(catalog, next((table for table in family if table.text(DEPRECATED.key)), state))
    lacking = catalog.privilege_for_changes(urn) if isinstance(catalog, HidesChanges) else ""
    if lacking:
        yield _hidden_change(catalog.last_change(state), max_age, lacking)
    else:
        yield _last_change(catalog.last_change(state), max_age)
    yield from _test_signals(catalog, family)


def _test_signals(catalog: HasHealth, tables: list[TableState]) -> Iterator[Signal]:
    latest_runs = {}
    for table in tables:
        latest_runs.update(catalog.tests.latest_runs(table.urn))
    for run in latest_runs.values():
        details = [run.detail] if run.detail else []
        if run.time_ms:
            details.append(f"{duration_text(_age(run.time_ms))} ago")
        yield Signal(run.name, run.status, ", ".join(details))


def _deprecation(catalog: HasHealth, state: TableState) -> Signal:
    if not catalog.is_deprecated(state):
        return Signal("not deprecated", "passed", "")
    note = state.text(DEPRECATION_NOTE.key) or ""
    replacement = state.text(REPLACEMENT.key)
    successor = f"Its replacement is {id_parts(replacement)[1] or replacement}." if replacement else ""
    return Signal("not deprecated", "failed", f"it is deprecated. {note} {successor}".strip())


def _last_change(changed_at_ms: int, max_age: timedelta | None) -> Signal:
    if not changed_at_ms:
        return Signal("last change", "unknown", "the catalog does not say when its data changed")
    age = _age(changed_at_ms)
    if max_age is not None and age > max_age:
        return Signal("last change", "failed", f"{duration_text(age)} ago, over the limit of {duration_text(max_age)}")
    return Signal("last change", "passed", f"{duration_text(age)} ago")


def _hidden_change(changed_at_ms: int, max_age: timedelta | None, privilege: str) -> Signal:
    """A later change may be hidden, so the time that is known can only show that the table is fresh."""
    if changed_at_ms and max_age is not None and _age(changed_at_ms) <= max_age:
        return Signal("last change", "passed", f"at most {duration_text(_age(changed_at_ms))} ago")
    return Signal("last change", "unknown", f"the token needs the privilege {privilege} to see when its data changed")


def _age(time_ms: int) -> timedelta:
    return timedelta(seconds=time.time() - time_ms / 1000)
