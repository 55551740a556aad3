"""What a plan must say although it changes nothing."""

from collections.abc import Iterator

from catalog_sync.catalog.draft import value
from catalog_sync.datahub.fields import Schema, field_key, field_name, is_live, unknown_columns
from catalog_sync.model.change import Aspects, Change
from catalog_sync.model.problem import Hints, Problem, count, listing
from catalog_sync.model.table import Table, Target, column_key
from catalog_sync.model.warehouse import Found, Missing
from catalog_sync.plan.decision import excerpt
from catalog_sync.plan.entries import ASPECT, LIST
from catalog_sync.plan.lists import LISTS, is_ours, lost_marks
from catalog_sync.plan.visible import view

# What people attach to a URN: aspect, the key that holds it, and its name in a message.
_ATTACHED = (
    ("globalTags", "tags", "tags"),
    ("glossaryTerms", "terms", "glossary terms"),
    ("ownership", "owners", "owners"),
    ("domains", "domains", "domain"),
    ("institutionalMemory", "elements", "links"),
    ("structuredProperties", "properties", "structured properties"),
    ("deprecation", "deprecated", "deprecation"),
    ("upstreamLineage", "upstreams", "lineage"),
    ("editableDatasetProperties", "name", "display name"),
)
_NO_TEXT = '""'
_BLANKS = dict.fromkeys([*LISTS, "upstream"], "[]") | {"deprecated": "false"}
RENAME_ASPECTS = ("schemaMetadata", ASPECT, *(aspect for aspect, _, _ in _ATTACHED))


def removed_keys(target: Target, table: Table, stored: Aspects) -> Iterator[Problem]:
    if not target.removed_keys:
        return
    shown = view(target.urn, stored).descriptions()
    for key in target.removed_keys:
        if "/" in key:
            column, _, name = key.partition("/")
            subject = f"`{name}` of `{column}`" if column else f"`{name}`"
            fix = f"To clear it, write `{_BLANKS.get(name, _NO_TEXT)}`."
            message = f"The sidecar no longer sets {subject}, so the catalog keeps what it has."
            yield Problem("value-kept", message, fix, table.location, "notice")
        elif key in shown and shown[key].source == "edited" and shown[key].description.strip():
            subject = f"`{shown[key].name}`" if key else "the table"
            message = f"The sidecar no longer describes {subject}. The catalog keeps {excerpt(shown[key].description)}."
            yield Problem(
                "description-kept", message, 'To clear it, write `description: ""`.', table.location, "notice"
            )


def dropped_marks(stored: Aspects, changes: list[Change]) -> Iterator[Problem]:
    holders = [{name: aspect.value for name, aspect in stored.items()}, *value(stored, ASPECT).get(LIST, [])]
    if lost_marks(holders, changes):
        message = "This DataHub does not keep the mark on what this tool adds, so lists can only add."
        fix = "Take a value off its list in a change that runs with --base, or upgrade DataHub."
        yield Problem("mark-dropped", message, fix, level="warning")


def hidden_texts(table: Table, sibling_urn: str, stored: Aspects, sibling: Aspects) -> Iterator[Problem]:
    shown = view("", stored, sibling).descriptions()
    for key, text in table.descriptions().items():
        if key in shown and shown[key].source == "sibling" and shown[key].description.strip() != text.value:
            message = f"Readers see {excerpt(shown[key].description)} instead, from the primary sibling {sibling_urn}."
            fix = "Change or clear that text on the table's page in DataHub."
            yield Problem("hidden-by-sibling", message, fix, text.location, "warning")


def left_behind(old_urn: str, table: Table, old: Aspects) -> Iterator[Problem]:
    """A renamed table is a new URN, and DataHub carries nothing over to it."""
    if not old:
        return
    described = table.descriptions()
    # What this tool added follows through the sidecar.
    things = [label for aspect, key, label in _ATTACHED if _has_others(value(old, aspect).get(key))]
    if value(old, "editableDatasetProperties").get("description") and "" not in described:
        things.append("description")
    columns = [
        field_name(entry["fieldPath"])
        for entry in value(old, ASPECT).get(LIST, [])
        if set(entry) - {"fieldPath", "description"}
        or (entry.get("description") and field_key(entry["fieldPath"]) not in described)
    ]
    if columns:
        things.append(f"edits to {count(len(columns), 'column')} ({listing(columns)})")
    message = f"Renamed from {old_urn.split(',')[1]}, which stays in the catalog. "
    message += f"Left behind with it: {', '.join([*things, 'its edit history'])}."
    fix = "Add what matters to the new table, and deprecate the old one."
    yield Problem("table-renamed", message, fix, table.location, "warning")


def _has_others(attached: object) -> bool:
    if isinstance(attached, list):
        return any(not (isinstance(entry, dict) and is_ours(entry)) for entry in attached)
    return bool(attached)


def unresolved(target: Target, table: Table, stored: Aspects, answer: Found | Missing) -> Iterator[Problem]:
    """Names that the catalog lacks are pending only if the warehouse lacks them too."""
    again = f"Run `catalog-sync run {target.yml_path}`, which ingests it first."
    if not is_live(stored):
        if isinstance(answer, Found):
            message = "The table is in the warehouse, but the catalog lacks it or has it as deleted."
            yield Problem("not-ingested", message, again, table.location)
        else:
            message = f"{target.name} is not in the warehouse yet."
            yield Problem("pending-table", message, _hint(target, answer.nearest), table.location, "warning")
        return
    stored_names = map(field_name, Schema(value(stored, "schemaMetadata")).by_path)
    names = (field.name for field in answer.fields) if isinstance(answer, Found) else stored_names
    real = {column_key(name): name for name in names}
    hints = Hints()
    for column in unknown_columns(table, stored):
        if column_key(column.name) in real:
            message = f"`{column.name}` is in the warehouse, but not in the catalog's schema."
            yield Problem("not-ingested", message, again, column.location)
        else:
            message = f"The table in the warehouse has no `{column.name}`, or not yet."
            fix = _hint(target, hints.nearest(column.name, real.values()))
            yield Problem("pending-column", message, fix, column.location, "warning")


def _hint(target: Target, similar: str | None) -> str:
    later = "the next catch-up after it is built publishes it."
    if target.reason == "changed" and not target.sql_changed:
        guess = f"did you mean `{similar}`?" if similar else "check the spelling."
        return f"The SQL did not change, so this is likely a typo: {guess} If not, {later}"
    hint = f"The nearest name there is `{similar}`. " if similar else ""
    return f"{hint}If it was dropped, take it out of the sidecar. If it is new, {later}"
