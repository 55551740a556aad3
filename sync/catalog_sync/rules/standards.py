"""Defines the rules that a team can switch on. Each rule is named after its function."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache

from catalog_sync.model.change import Json
from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.model.problem import Hints, Location, how_to_prune, listing, nearest
from catalog_sync.model.results.view import view
from catalog_sync.model.table import Column, column_key
from catalog_sync.model.vocabulary import Reference
from catalog_sync.rules import column_types
from catalog_sync.rules.facts import Facts, Violation
from catalog_sync.rules.markup import hidden_markup
from catalog_sync.rules.sensitive import sensitive_upstream, tag_key
from catalog_sync.sql.value import Value

BREAKING_CHANGE = "breaking-change"
KNOWN_CLASSIFICATION = "known-classification"
STALE_SIDECAR = "stale-sidecar"
_PLACEHOLDERS = ["TODO", "TBD", "FIXME", "XXX", "N/A", "lorem ipsum", "description_missing"]
_TYPE_EXAMPLES = "Write it like `STRING`, `NUMERIC(10, 2)` or `ARRAY<INT64>`."


def sidecar_required(facts: Facts, options: Json) -> Iterator[Violation]:
    if not facts.has_sidecar:
        yield Violation("This model has no sidecar.", f"Add `{facts.table.location.stem}.yml` beside it.")
    elif facts.table.is_from_framework(facts.table.location) and not facts.table.descriptions():
        yield Violation("This model has no description and no sidecar.", "Describe it, or add a sidecar beside it.")


def name_matches_file(facts: Facts, options: Json) -> Iterator[Violation]:
    name = facts.table.name.table
    file = facts.model_name
    if name.removesuffix("_*") != file:
        yield Violation(f"The table is `{name}`, but its file's path gives `{file}`.", "Name them alike.")


def table_description(facts: Facts, options: Json) -> Iterator[Violation]:
    text = facts.table.description
    least = options["min_length"]
    if len(text.value if text else "") < least:
        message = f"The table needs a description of at least {least} characters."
        yield Violation(message, "Say what one row is.", text.location if text else None)


def column_description(facts: Facts, options: Json) -> Iterator[Violation]:
    ours = facts.table.descriptions()
    places = {column_key(column.name): column.location for column in facts.table.columns}
    inherited = cache(facts.inherited)
    for column in view(facts.state).columns:
        key = column_key(column.name)
        text = ours[key].value if key in ours else column.description.strip()
        if not text and key not in inherited():
            message = f"`{column.name}` has no description."
            yield Violation(message, "Describe it under `columns`.", places.get(key), key)


def no_placeholder(facts: Facts, options: Json) -> Iterator[Violation]:
    words = "|".join(map(re.escape, options["words"]))
    for key, text in facts.table.descriptions().items():
        if text.value and re.match(rf"\W*$|\W*(?:{words or '$'})(?!\w)", text.value, re.IGNORECASE):
            fix = "Write a real one, or remove the key."
            yield Violation("This description is a placeholder.", fix, text.location, key)


def long_description(facts: Facts, options: Json) -> Iterator[Violation]:
    most = options["max_length"]
    for key, text in facts.table.descriptions().items():
        if key and len(text.value) > most:
            message = f"Agents see only the first {most} of this description's {len(text.value):,} characters."
            yield Violation(message, "Shorten it, or put what matters first.", text.location, key)


def owner_required(facts: Facts, options: Json) -> Iterator[Violation]:
    if not facts.table.lists.get("owners"):
        yield Violation("The table has no owner.", "Add `owners`, here or to the directory's defaults.")


def group_owners(facts: Facts, options: Json) -> Iterator[Violation]:
    for owner in facts.table.lists.get("owners", ()):
        if Reference.to_owner(owner.value).kind != "group":
            fix = "Name a group, since people move on."
            yield Violation(f"`{owner.value}` is a person.", fix, owner.location, f"({owner.value})")


def known_classification(facts: Facts, options: Json) -> Iterator[Violation]:
    text = facts.table.values.get("classification")
    if text and text.value and text.value not in options["allowed"]:
        fix = f"Use {listing(options['allowed'], 10)}."
        yield Violation(f"`{text.value}` is not a classification.", fix, text.location)


def known_tags(facts: Facts, options: Json) -> Iterator[Violation]:
    references = (declared.reference for declared in facts.vocabulary)
    known = {tag.urn.lower(): tag.name for tag in references if tag.kind == "tag"}
    for key, tags in replace(facts.table, columns=_columns_with_lists(facts)).all_lists().items():
        column, _, name = key.rpartition("/")
        if name != "tags":
            continue
        for tag in tags:
            if Reference("tag", tag.value).urn.lower() not in known:
                similar = nearest(tag.value, known.values())
                fix = f"Did you mean `{similar}`?" if similar else "Add it to `vocabulary.tags` in datasets.yml."
                message = f"The tag `{tag.value}` is not in the vocabulary."
                yield Violation(message, fix, tag.location, f"{column}({tag.value})")


def pii_classification(facts: Facts, options: Json) -> Iterator[Violation]:
    text = facts.table.values.get("classification")
    if text and text.value in options["allowed"]:
        return
    for column in _columns_with_lists(facts):
        for tag in column.lists.get("tags", ()):
            if tag_key(tag.value) == options["tag"].lower():
                message = f"`{column.name}` is tagged `{options['tag']}`, and the table is not classified for that."
                fix = f"Set `classification` to one of {listing(options['allowed'])}."
                is_default = tag.location.path != column.location.path
                yield Violation(message, fix, column.location if is_default else tag.location, column_key(column.name))
                break


def _columns_with_lists(facts: Facts) -> list[Column]:
    """List the columns that have tags or terms. A default column counts if the sidecar or the SQL names it."""
    columns = facts.table.columns_with_lists()
    named = {column_key(column.name) for column in facts.table.columns}
    if facts.output and any(column_key(column.name) not in named for column in columns):
        row = facts.output()
        if isinstance(row, Value):
            named |= {column_key(name) for name, _ in row.walk()}
    return [column for column in columns if column_key(column.name) in named]


def valid_type(facts: Facts, options: Json) -> Iterator[Violation]:
    for column in facts.table.columns:
        if column.type and facts.dialect == "bigquery" and not column_types.is_valid(column.type.value):
            message = f"`{column.type.value}` is not a BigQuery type."
            similar = nearest(column.type.value, column_types.NAMES)
            fix = f"Did you mean `{similar}`?" if similar else _TYPE_EXAMPLES
            yield Violation(message, fix, column.type.location, column_key(column.name))


def type_matches(facts: Facts, options: Json) -> Iterator[Violation]:
    for column in facts.table.columns:
        if not column.type:
            continue
        stored = facts.state.column(column.name)
        if not stored:
            continue
        real = " or ".join(stored.stands_for) or stored.type
        if any(column_types.overlaps(column.type.value, candidate) for candidate in stored.stands_for):
            continue
        if real and not column_types.matches(column.type.value, real, facts.dialect):
            message = f"`{column.name}` is {real.upper()[:200]} in the warehouse, not {column.type.value}."
            yield Violation(message, "Correct the model or the sidecar.", column.type.location, column_key(column.name))


def sql_understood(facts: Facts, options: Json) -> Iterator[Violation]:
    if facts.output and isinstance(reason := facts.output(), NotUnderstood):
        fix = "Until the SQL is understood, its columns are not checked, and its lineage stays as it is."
        if facts.is_node:
            fix = "Until the SQL is understood, its columns are not checked, and only its dependencies give lineage."
        if reason.needs:
            fix = f"Give the value in datasets.yml, or leave the file out with `exclude`. {fix}"
        yield Violation(f"This SQL is not understood: {reason}.", fix, Location(facts.sql_path), cause=reason.summary)


def column_in_sql(facts: Facts, options: Json) -> Iterator[Violation]:
    if facts.table.columns and facts.output and isinstance(row := facts.output(), Value):
        hints = Hints()
        for column in facts.table.columns:
            key, is_theirs = column_key(column.name), facts.table.is_from_framework(column.location)
            holder = column.location.path if is_theirs else "the sidecar"
            if key in facts.dropped:
                message = f"This change drops `{column.name}` from the SQL, and {holder} still lists it."
                fix = "Remove its entry." if is_theirs else how_to_prune(facts.table.location.path)
                yield Violation(message, fix, column.location, key, is_unsure=is_theirs)
            elif row.at(column.name) is None:
                similar = hints.nearest(column.name, (name for name, _ in row.walk()))
                hint = f"Did you mean `{similar}`?" if similar else ""
                message = f"The SQL does not produce `{column.name}`."
                if is_theirs:  # they all have one fix, so that they are summed up as one
                    fix = "Correct its name, or remove its description."
                    cause = "describe a column that their SQL does not produce"
                    yield Violation(f"{message} {hint}".strip(), fix, column.location, key, cause, is_unsure=True)
                else:
                    fix = hint or "Add it to the SQL, or take it out of the sidecar."
                    yield Violation(message, fix, column.location, key)


def column_in_sidecar(facts: Facts, options: Json) -> Iterator[Violation]:
    if facts.table.columns and not facts.is_node and facts.output and isinstance(row := facts.output(), Value):
        listed = {column_key(column.name).partition(".")[0] for column in facts.table.columns}
        for key, column in row.named.items():
            if key not in listed:
                fix = f"`catalog-sync draft {facts.table.location.path}` adds it."
                yield Violation(f"The SQL produces `{column.name}`, which is not listed.", fix, column=key)


@dataclass(frozen=True)
class Rule:
    """A check with its default level and options, and what it needs in order to run."""

    check: Callable[[Facts, Json], Iterator[Violation]] | str  # only a name, for a rule that judges a change
    summary: str  # what it asks for, which `make docs` copies into the manual
    level: str = "off"
    options: Mapping[str, object] = field(default_factory=dict)
    needs_catalog: bool = False
    needs_sql: bool = False
    needs_sidecar: bool = True
    needs_flows: bool = False  # it runs on its own, once every selected model is known
    checks_datasets: bool = False  # it also applies to the entries of `datasets`

    @property
    def name(self) -> str:
        return self.check if isinstance(self.check, str) else self.check.__name__.replace("_", "-")


RULES = {
    rule.name: rule
    for rule in (
        Rule(sidecar_required, "Every model has a sidecar.", needs_sidecar=False),
        Rule(name_matches_file, "The table is named like its file, or as `layout` gives it."),
        Rule(STALE_SIDECAR, "A change to a formula also corrects or confirms its description.", "warn"),
        Rule(
            table_description,
            "The sidecar describes the table in at least `min_length` characters.",
            options={"min_length": 20},
        ),
        Rule(
            column_description,
            "Every real column, nested ones too, is described in the sidecar or the catalog.",
            needs_catalog=True,
        ),
        Rule(
            no_placeholder,
            "No description is only punctuation, or starts with one of `words`.",
            options={"words": _PLACEHOLDERS},
        ),
        Rule(
            long_description,
            "A column's description fits `max_length`, since DataHub's MCP server shortens it for agents.",
            options={"max_length": 120},
        ),
        Rule(
            hidden_markup,
            "No description has text that the catalog's pages or agents would take for HTML and lose.",
            "warn",
            checks_datasets=True,
        ),
        Rule(owner_required, "The sidecar or the directory's defaults name an owner."),
        Rule(group_owners, "Every owner is a group, since people move on."),
        Rule(
            known_classification,
            "A classification is one of `allowed`, which lists the least strict first.",
            "warn",
            {"allowed": ["public", "internal", "confidential", "restricted"]},
        ),
        Rule(known_tags, "Every tag is declared in `vocabulary.tags`."),
        Rule(
            pii_classification,
            "A table with a column that has `tag` is classified as one of `allowed`.",
            options={"tag": "pii", "allowed": ["confidential", "restricted"]},
        ),
        Rule(
            sensitive_upstream,
            "A column that is made from one with any of `tags` has that tag too.",
            "warn",
            {"tags": ["pii"]},
            needs_sidecar=False,
            needs_flows=True,
        ),
        Rule(valid_type, "A column's `type` is a BigQuery type.", "warn"),
        Rule(type_matches, "A column's `type` is its real one, as far as it is spelt out.", "warn", needs_catalog=True),
        Rule(
            sql_understood,
            "The model's SQL can be read. Where it cannot, its columns go unchecked.",
            "warn",
            needs_sql=True,
            needs_sidecar=False,
        ),
        Rule(column_in_sql, "The SQL produces every column that the sidecar lists.", "error", needs_sql=True),
        Rule(
            column_in_sidecar,
            "A sidecar that lists any column lists all that the SQL produces, apart from nested fields.",
            "warn",
            needs_sql=True,
        ),
        Rule(BREAKING_CHANGE, "A change breaks nothing that reads the model.", "warn"),
    )
}
