"""Declares what each rule's problems mean for a run. Code goes by that, and never by a rule's name."""

from enum import Enum


class Effect(str, Enum):
    """What a problem means, beyond its level. The first five are a table's outcomes, most pressing first."""

    SKIPPED = "skipped"
    HELD = "held"
    PENDING = "pending"
    DRIFT = "drift"
    CONFLICT = "conflict"  # drift in a value that Git has changed too
    HIDDEN = "hidden"
    ONE_VALUE_FAILED = "one value failed"  # the rest of the table is still published
    KEPT = "kept"  # a value stays in the catalog although Git no longer has it
    STRANDED = "stranded"  # what people entered stays on a name that is gone
    BREAKING = "breaking"  # something still reads what the change takes away
    STILL_READ = "still read"  # one reader of a dropped column, which a breaking change may already name
    SENSITIVE = "sensitive"  # sensitive data flows into a column that is not tagged for it
    UNTAGGED_DOWNSTREAM = "untagged downstream"  # the same for a new tag, in models that the change does not touch
    TAGS_UNCHECKED = "tags unchecked"  # such a column may have been missed
    UNPROTECTED = "unprotected"  # a sensitive tag is removed, or a classification is lowered
    IN_DOUBT = "in doubt"  # a description may no longer be true
    SIDECAR_REMOVED = "sidecar removed"
    ONLY_VALIDATED = "only validated"
    NOT_FULLY_CHECKED = "not fully checked"  # a breaking change may have been missed
    TEXTS_UNCHECKED = "texts unchecked"  # a description in doubt may have been missed
    TOO_MANY_CLEARS = "too many clears"
    NOT_SYNCED = "not synced"  # a sidecar is outside the listed directories
    NOT_IN_CATALOG = "not in the catalog"


# A saved report has each problem's rule and not its effect, so this table gives a run and its report the same result.
EFFECTS = {
    "ambiguous-column": Effect.ONE_VALUE_FAILED,
    "breaking-change": Effect.BREAKING,
    "breaking-unchecked": Effect.NOT_FULLY_CHECKED,
    "clear-held": Effect.HELD,
    "column-not-shown": Effect.HIDDEN,
    "column-still-read": Effect.STILL_READ,
    "description-kept": Effect.KEPT,
    "doubts-unchecked": Effect.TEXTS_UNCHECKED,
    "drift": Effect.DRIFT,
    "edit-conflict": Effect.CONFLICT,
    "hidden-by-sibling": Effect.HIDDEN,
    "immutable-property": Effect.ONE_VALUE_FAILED,
    "not-compared": Effect.NOT_FULLY_CHECKED,
    "overtaken": Effect.DRIFT,
    "pending-column": Effect.PENDING,
    "pending-dataset": Effect.PENDING,
    "pending-table": Effect.PENDING,
    "plan-skipped": Effect.ONLY_VALIDATED,
    "protection-removed": Effect.UNPROTECTED,
    "sensitive-downstream": Effect.UNTAGGED_DOWNSTREAM,
    "sensitive-unchecked": Effect.TAGS_UNCHECKED,
    "sensitive-upstream": Effect.SENSITIVE,
    "sidecar-removed": Effect.SIDECAR_REMOVED,
    "sidecar-skipped": Effect.SKIPPED,
    "stale-sidecar": Effect.IN_DOUBT,
    "stranded-edits": Effect.STRANDED,
    "table-renamed": Effect.STRANDED,
    "too-many-clears": Effect.TOO_MANY_CLEARS,
    "unlisted-sidecar": Effect.NOT_SYNCED,
    "value-kept": Effect.KEPT,
}
