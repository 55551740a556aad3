"""The second and third trials: whether a reader is reported when ZetaSQL refuses it after a mutation."""

from collections import Counter, defaultdict

from judge.corpus import full_name
from judge.figures import share, table
from judge.mutations import mutate
from judge.validation import BROKEN, SILENT, UNCHECKED, verdicts

KINDS = {"columns": ["drop", "rename", "add", "reorder"], "types": ["retype"]}
REFUSED, CHANGED, SAME = "refused", "changed", "same"


def run(trial, models, zetasql, seed, note):
    mutations = [mutate(model, KINDS[trial], seed) for model in models if model.schemas]
    tallies = defaultdict(Counter)
    for mutation, verdict in verdicts(filter(None, mutations)):
        effect, why = effect_of(mutation, zetasql)
        if effect is None:
            note(f"{trial}, not judged", mutation.model.path, mutation, why)
            continue
        for key in (mutation.kind, "all"):
            tallies[key][effect, verdict] += 1
        faults = {(REFUSED, SILENT): "missed", (SAME, BROKEN): "false report", (CHANGED, SILENT): "changed in silence"}
        if fault := faults.get((effect, verdict)):
            note(f"{trial}, {fault}", mutation.model.path, mutation, why)
    keys = [*KINDS[trial], "all"] if len(KINDS[trial]) > 1 else KINDS[trial]
    columns = [_figures(tallies[key]) for key in keys]
    return table([f"Changed {trial}", *keys], [[label, *(column[label] for column in columns)] for label in columns[0]])


def effect_of(mutation, zetasql):
    """Tell what a mutation does to its reader, and why. The effect is None if the judge itself fails."""
    before = mutation.model.judged(zetasql)
    after = mutation.model.judged(zetasql, {mutation.table: mutation.schema})
    if error := after.get("error"):
        return None if error.startswith("The judge") else REFUSED, error[:200]
    for output, sources in before["edges"].items():
        if output not in after["edges"]:
            return CHANGED, f"it loses {output}"
        if _sources(mutation, sources) != _sources(mutation, after["edges"][output]):
            return CHANGED, f"{output} holds other columns"
    return SAME, "it still runs" + (", with other types" if _is_retyped(mutation, before, after) else "")


def _is_retyped(mutation, before, after):
    return mutation.kind == "retype" and before["columns"] != after["columns"]


def _sources(mutation, sources):
    """Give the columns that an output is made of, with a renamed one under its old name."""
    found = set()
    for spelling, column in sources["required"]:
        name = full_name(spelling, mutation.model.project)
        if name == mutation.table and mutation.new_name and f"{column}.".startswith(f"{mutation.new_name}."):
            column = mutation.column + column.removeprefix(mutation.new_name)
        found.add((name, column))
    return found


def _figures(tally):
    def total(effects=(REFUSED, CHANGED, SAME), said=(BROKEN, UNCHECKED, SILENT)):
        return sum(tally[effect, verdict] for effect in effects for verdict in said)

    reported = (BROKEN, UNCHECKED)
    return {
        "Mutations": total(),
        "Refused readers that are reported": share(total([REFUSED], reported), total([REFUSED])),
        "Of those, only as unchecked": tally[REFUSED, UNCHECKED],
        "Reports of a break where the reader runs as before": share(tally[SAME, BROKEN], total(said=[BROKEN])),
        "Readers that run but lose a name or hold other columns, and are reported": share(
            total([CHANGED], reported), total([CHANGED])
        ),
        "Readers that run as before, and are called unchecked": share(tally[SAME, UNCHECKED], total([SAME])),
    }
