"""`check`: whether tables are fit for use, by what the catalog says."""

import time
from collections.abc import Iterator, Sequence
from datetime import timedelta

from catalog_sync.catalog.converge import survey
from catalog_sync.catalog.draft import value
from catalog_sync.catalog.store import Store
from catalog_sync.commands.lookup import Lookup
from catalog_sync.model.change import Aspects, Json
from catalog_sync.model.codec import duration_text
from catalog_sync.model.health import CheckReport, Health, Signal, Status, Verdict
from catalog_sync.model.problem import ConfigError, Exit, ServiceError
from catalog_sync.model.table import dataset_parts
from catalog_sync.model.vocabulary import short
from catalog_sync.pipeline.services import Context
from catalog_sync.plan import assertions
from catalog_sync.repo.inventory import Inventory

_ASPECTS = ("status", "schemaMetadata", "datasetProperties", "deprecation", "siblings")
_STATUSES: dict[str, Status] = {"SUCCESS": "passed", "FAILURE": "failed", "ERROR": "error"}


def check(context: Context, tables: Sequence[str], max_age: timedelta | None, fail_on_unknown: bool) -> CheckReport:
    if not tables:
        raise ConfigError("usage", "No table was named, so nothing would be checked.", "Name at least one.")
    lookup = Lookup(context, Inventory(context))
    healths = []
    for template, urn in dict.fromkeys(map(lookup.identify, tables)):
        signals = list(_signals(context.catalog(template)[1], urn, max_age))
        # With no limit on its age, not knowing it leaves nothing open.
        statuses = {one.status for one in signals if max_age is not None or one.name != "last change"}
        verdict: Verdict = "unfit" if statuses & {"failed", "error"} else "unknown" if "unknown" in statuses else "fit"
        healths.append(Health(dataset_parts(urn)[1], urn, verdict, signals))
    failing = {"unfit", "unknown"} if fail_on_unknown else {"unfit"}
    return CheckReport(healths, Exit.FILES if any(health.verdict in failing for health in healths) else Exit.DONE)


def _signals(catalog: Store, urn: str, max_age: timedelta | None) -> Iterator[Signal]:
    stored = catalog.read([urn], _ASPECTS)[urn]
    if value(stored, "status").get("removed") or not stored.keys() & {"schemaMetadata", "datasetProperties"}:
        yield Signal(
            "exists",
            "failed",
            "it is deleted" if value(stored, "status").get("removed") else "it is not in the catalog",
        )
        return
    yield Signal("exists", "passed", "it is in the catalog")
    family = _with_siblings(catalog, urn, stored)
    deprecation = next((value(one, "deprecation") for one in family.values() if "deprecation" in one), {})
    if deprecation.get("deprecated"):
        replacement = deprecation.get("replacement", "")
        successor = f"Its replacement is {dataset_parts(replacement)[1] or replacement}." if replacement else ""
        yield Signal("not deprecated", "failed", f"it is deprecated. {deprecation.get('note', '')} {successor}".strip())
    else:
        yield Signal("not deprecated", "passed", "")
    yield _last_change(catalog, urn, stored, max_age)
    runs = {assertion: run for member in family for assertion, run in catalog.assertions(member).items()}
    for result in survey(catalog, ["assertionInfo", "status"], list(runs)):
        if result.failure:
            raise ServiceError.of([result.failure])
        if assertions.is_defined(result.stored):
            yield _assertion(result.urn, value(result.stored, "assertionInfo"), runs[result.urn])


def _with_siblings(catalog: Store, urn: str, stored: Aspects) -> dict[str, Aspects]:
    """Read the entities that DataHub shows as this one table. The primary one comes first."""
    siblings = value(stored, "siblings")
    others = catalog.read(siblings["siblings"], ["status", "deprecation"]) if siblings.get("siblings") else {}
    live = {other: aspects for other, aspects in others.items() if not value(aspects, "status").get("removed")}
    return {urn: stored, **live} if siblings.get("primary") else {**live, urn: stored}


def _last_change(catalog: Store, urn: str, stored: Aspects, max_age: timedelta | None) -> Signal:
    operation: Json = next((one for one in catalog.operations(urn) if one.get("operationType") != "ALTER"), {})
    modified = value(stored, "datasetProperties").get("lastModified", {}).get("time", 0)
    written = 0 if operation.get("operationType") == "DROP" else operation.get("lastUpdatedTimestamp", 0)
    if not (moment := max(written, modified)):
        return Signal("last change", "unknown", "the catalog does not say when its data changed")
    age = _age(moment)
    if max_age is not None and age > max_age:
        return Signal("last change", "failed", f"{duration_text(age)} ago, over the limit of {duration_text(max_age)}")
    return Signal("last change", "passed", f"{duration_text(age)} ago")


def _assertion(urn: str, info: Json, event: Json | None) -> Signal:
    name = info.get("description") or f"{info['type'].lower()} assertion {short(urn)}"
    result = (event or {}).get("result", {})
    if not event or result.get("type") not in _STATUSES:
        return Signal(name, "unknown", "it has no result yet")
    native = result.get("nativeResults", {})
    is_outdated = urn.startswith(assertions.PREFIX) and native.get("logic") != assertions.logic_of(info)
    if is_outdated and result["type"] == "SUCCESS":
        return Signal(name, "unknown", "it has not run since it was changed")
    details = (native.get("detail"), f"{duration_text(_age(event['timestampMillis']))} ago")
    return Signal(name, _STATUSES[result["type"]], ", ".join(filter(None, details)))


def _age(milliseconds: int) -> timedelta:
    return timedelta(seconds=time.time() - milliseconds / 1000)
