"""The second and third trials: whether a reader is reported when ZetaSQL refuses it after a mutation."""

from collections import Counter, defaultdict

from judge.corpus import full_name
from judge.figures import share, table
from judge.mutations import mutate
from judge.schemas import ancestry
from judge.validation import BROKEN, SILENT, UNCHECKED, verdicts

KINDS = {"columns": ["drop", "rename", "add", "reorder"], "types": ["retype"]}
REFUSED = "refused"
MOVED = "moved"  # it runs, and an output holds other input columns
NARROWED = "narrowed"  # it runs, and loses an output's name
RESHAPED = "reshaped"  # it runs, and gives a function a whole struct whose fields change, as in TO_JSON(metrics)
RETYPED = "retyped"  # it runs, and an output has another type
SAME = "same"
_FAULTS = {
    (REFUSED, SILENT): "missed",
    (MOVED, SILENT): "moved in silence",
    **dict.fromkeys([(SAME, BROKEN), (RESHAPED, BROKEN), (RETYPED, BROKEN)], "false report"),
}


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
        if fault := _FAULTS.get((effect, verdict)):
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
    was = {output: _sources(mutation, sources) for output, sources in before["edges"].items()}
    for output, sources in after["edges"].items():
        if output in was and was[output] != _sources(mutation, sources):
            return MOVED, f"{output} holds other columns"
    if lost := sorted(was.keys() - after["edges"].keys()):
        return NARROWED, f"it loses {lost[0]}"
    if mutation.kind == "retype" and before["columns"] != after["columns"]:
        return RETYPED, "it still runs, and gives another type"
    holders = {(mutation.table, name) for name in ancestry(mutation.column)[:-1]}
    if any(holders & sources for sources in was.values()):
        return RESHAPED, "it still runs, and uses the column's struct whole"
    return SAME, "it still runs"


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
    def total(effects=(REFUSED, MOVED, NARROWED, RESHAPED, RETYPED, SAME), said=(BROKEN, UNCHECKED, SILENT)):
        return sum(tally[effect, verdict] for effect in effects for verdict in said)

    def reported(effect):
        return share(total([effect], [BROKEN, UNCHECKED]), total([effect]))

    return {
        "Mutations": total(),
        "Refused readers that are reported": reported(REFUSED),
        "… only as unchecked": tally[REFUSED, UNCHECKED],
        "Reports of a break that are false": share(total([SAME, RESHAPED, RETYPED], [BROKEN]), total(said=[BROKEN])),
        "… where the reader uses the changed struct whole": tally[RESHAPED, BROKEN],
        "… where the reader now gives another type": tally[RETYPED, BROKEN],
        "Readers that run but hold other columns, and are reported": reported(MOVED),
        "Readers that run but lose a name, and are reported": reported(NARROWED),
        "Unharmed readers that are called unchecked": share(tally[SAME, UNCHECKED], total([SAME])),
    }
