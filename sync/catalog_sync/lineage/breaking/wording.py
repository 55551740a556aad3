"""Puts a breakage into words."""

from catalog_sync.model.problem import Level, Location, Problem, count, listing
from catalog_sync.model.results.commands import Breakage, Dependent
from catalog_sync.model.table import TableName

_KINDS = {"dataset": "table", "dataJob": "job"}
_FIX = "Change the readers too. If it is meant, add the label `allow-breaking`, or pass --allow-breaking."


def as_problem(breakage: Breakage, name: TableName, path: str, level: Level) -> Problem:
    def short(full: str) -> str:
        return full.removeprefix(f"{name.project}.")

    def line(dependent: Dependent) -> str:
        kind = _KINDS.get(dependent.kind, dependent.kind)
        owners = f", owned by {', '.join(dependent.owners)}" if dependent.owners else ""
        through = f", through {short(dependent.parent)}" if dependent.parent != breakage.table else ""
        return f"{short(dependent.name)} ({kind}{owners}){_what_it_reads(dependent, breakage)}{through}"

    table = short(breakage.table)
    columns = listing(breakage.columns)
    change, target = {
        "dropped-column": (f"drops {columns} from {table}", "them" if len(breakage.columns) > 1 else "it"),
        "renamed-column": (f"renames {columns} to `{breakage.new_name}` in {table}", "the old name"),
        "added-column": (f"adds {columns} to {table}", "its old columns"),
        "reordered-columns": (f"moves {columns} within {table}", "their order"),
        "changed-type": (f"turns {columns} of {table} from `{breakage.old_type}` into `{breakage.new_type}`", "it"),
        "other-table": (
            f"makes the SQL of {table} write {short(breakage.new_name)} instead",
            "the old table, which its sidecar names",
        ),
        "deleted-model": (f"deletes {table}", "it"),
        "renamed-model": (f"renames {table} to {short(breakage.new_name)}", "the old name"),
    }[breakage.what]
    things = count(len(breakage.dependents), "thing")
    if not breakage.is_complete:
        things = f"at least {things}"
    depend = "depends" if len(breakage.dependents) == 1 else "depend"
    message = f"This change {change}, and {things} still {depend} on {target}."
    fix = "" if level == "notice" else _FIX
    details = tuple(map(line, breakage.dependents))
    return Problem("breaking-change", message, fix, Location(path), level, str(name), details=details)


def _what_it_reads(dependent: Dependent, breakage: Breakage) -> str:
    if dependent.why:
        return f" {dependent.why}"
    if not dependent.reads:
        return " passes it on" if dependent.passes_on else ""
    # Further down, a model reads columns that are made from the lost one, which would only confuse.
    lost = {column.lower() for column in breakage.columns}
    is_direct = dependent.parent == breakage.table or dependent.passes_on or set(dependent.reads) <= lost
    return f" reads {listing(dependent.reads)}" if is_direct else ""


def unchecked(message: str, details: list[str]) -> Problem:
    return Problem("breaking-unchecked", message, level="notice", details=tuple(details))
