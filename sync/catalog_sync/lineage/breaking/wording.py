"""Puts a breakage into words."""

from catalog_sync.model.problem import Level, Location, Problem, count, listing
from catalog_sync.model.results.commands import Breakage, Dependent
from catalog_sync.model.table import TableName

_KINDS = {"dataset": "table", "dataJob": "job"}
_FIX = "Change the readers too. If it is meant, add the label `allow-breaking`, or pass --allow-breaking."


def as_problem(breakage: Breakage, name: TableName, path: str, level: Level) -> Problem:
    def short(full: str) -> str:
        return full.removeprefix(f"{name.project}.")

    def line(one: Dependent) -> str:
        owners = f", owned by {', '.join(one.owners)}" if one.owners else ""
        does = f" reads {listing(one.reads)}" if one.reads else " passes it on" if one.passes_on else ""
        through = f", through {short(one.parent)}" if one.parent != breakage.table else ""
        # Further down, a model reads columns that are made from the lost one, which would only confuse.
        is_direct = not through or one.passes_on or set(one.reads) <= {column.lower() for column in breakage.columns}
        return f"{short(one.name)} ({_KINDS.get(one.kind, one.kind)}{owners}){does * is_direct}{through}"

    table, columns, number = short(breakage.table), listing(breakage.columns), len(breakage.dependents)
    change, target = {
        "dropped-column": (f"drops {columns} from {table}", "them" if breakage.columns[1:] else "it"),
        "renamed-column": (f"renames {columns} to `{breakage.new_name}` in {table}", "the old name"),
        "deleted-model": (f"deletes {table}", "it"),
        "renamed-model": (f"renames {table} to {short(breakage.new_name)}", "the old name"),
    }[breakage.what]
    things = f"{'' if breakage.is_complete else 'at least '}{count(number, 'thing')}"
    message = f"This change {change}, and {things} still depend{'s' * (number == 1)} on {target}."
    fix = "" if level == "notice" else _FIX
    details = tuple(map(line, breakage.dependents))
    return Problem("breaking-change", message, fix, Location(path), level, str(name), details=details)


def unchecked(message: str, details: list[str]) -> Problem:
    return Problem("breaking-unchecked", message, level="notice", details=tuple(details))
