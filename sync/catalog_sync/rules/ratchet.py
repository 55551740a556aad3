"""Runs the rules against a baseline: old violations pass, new ones do not, and a fixed one must leave the list."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

from catalog_sync.model.change import Json
from catalog_sync.model.problem import Level, Location, Problem, listing
from catalog_sync.model.table import Table
from catalog_sync.rules.standards import RULES, Facts

# Maps each rule and table to the columns that violate the rule. The empty name stands for the table itself.
Baseline = dict[str, dict[str, set[str]]]
Settings = Mapping[str, Json]

_ABOUT_THE_CHANGE = "stale-sidecar"  # it has no standing violations to list


def subject(table: Table, instance: str) -> str:
    """Name a table without the recipe's project, so that one baseline serves DEV and PROD."""
    return ".".join(filter(None, (instance, str(table.name)))) if table.name.table else table.location.path


class Ratchet:
    def __init__(self, baseline: Baseline, path: str, is_recording: bool = False) -> None:
        self.baseline: Baseline = defaultdict(dict, baseline)
        self.path, self.is_recording = path, is_recording

    def check(self, facts: Facts, settings: Settings, with_catalog: bool = False) -> Iterator[Problem]:
        for name, rule in RULES.items():
            lacks_facts = (rule.needs_sidecar and not facts.has_sidecar) or (rule.needs_sql and not facts.output)
            if rule.needs_catalog == with_catalog and not lacks_facts:
                yield from self._apply(name, facts, {"level": rule.level, **rule.options, **settings.get(name, {})})

    def _apply(self, name: str, facts: Facts, options: Json) -> Iterator[Problem]:
        rule, table = RULES[name], subject(facts.table, facts.instance)
        found = [] if options["level"] == "off" else list(rule.check(facts, options))
        if self.is_recording and name != _ABOUT_THE_CHANGE:
            self.baseline[name][table] = {violation.column for violation in found}
        known = self.baseline[name].get(table, set())
        level: Level = "error" if options["level"] == "error" else "warning"
        for violation in found:
            if violation.column not in known:
                location = violation.location or facts.table.location
                yield Problem(name, violation.message, violation.fix, location, level, cause=violation.cause)
        if options["level"] != "off" and (fixed := known - {violation.column for violation in found}):
            where = f" for {listing(sorted(fixed - {''}))}" if fixed - {""} else ""
            # An edit in the UI can satisfy a rule about the catalog, and that must not fail somebody's merge.
            level = "warning" if rule.needs_catalog else level
            yield self._outdated(name, f"{table} now passes `{name}`{where}", facts.table.location, level)

    def vanished(self, subjects: Collection[str], directories: list[Settings]) -> Iterator[Problem]:
        """Report entries for what is gone, such as a model that now has a sidecar, at the rule's strictest level."""
        for name, tables in self.baseline.items():
            default = RULES[name].level if name in RULES else "off"
            levels = {settings.get(name, {}).get("level", default) for settings in directories}
            for table in [table for table, columns in tables.items() if columns and table not in subjects]:
                if self.is_recording:
                    del tables[table]
                elif levels - {"off"}:
                    level: Level = "error" if "error" in levels else "warning"
                    yield self._outdated("", f"{table} no longer violates `{name}`", Location(self.path), level)

    def _outdated(self, rule: str, what: str, location: Location, level: Level) -> Problem:
        command = "plan" if rule and RULES[rule].needs_catalog else "validate"
        fix = f"Run `catalog-sync {command} --update-baseline` and commit {self.path}, so that it cannot come back."
        return Problem("baseline-outdated", f"{what}, but the baseline still excuses it.", fix, location, level)
