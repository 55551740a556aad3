"""Runs the rules against a baseline: old violations pass, new ones do not, and a fixed one must leave the list."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from catalog_sync.model.change import Json
from catalog_sync.model.problem import Level, Location, Problem, listing
from catalog_sync.model.table import Table
from catalog_sync.rules.facts import CATALOG_ONLY, Facts
from catalog_sync.rules.standards import RULES

# Maps each rule and table to the columns that violate the rule. The empty name stands for the table itself.
Baseline = dict[str, dict[str, set[str]]]
Settings = Mapping[str, Json]


def subject(table: Table, instance: str) -> str:
    """Name a table without the recipe's project, so that one baseline serves DEV and PROD."""
    if not (table.name.table or table.is_dataset):
        return table.location.path
    return ".".join(filter(None, (instance, str(table.name))))


def options_of(name: str, settings: Settings) -> Json:
    return {"level": RULES[name].level, **RULES[name].options, **settings.get(name, {})}


def level_of(name: str, settings: Settings) -> str:
    """Give a rule's level: `off`, `warn` or `error`."""
    return str(options_of(name, settings)["level"])


class Ratchet:
    """Reports the violations that the baseline does not list. With `is_recording`, it updates the baseline instead."""

    def __init__(self, baseline: Baseline, path: str, is_recording: bool = False) -> None:
        self.baseline: Baseline = defaultdict(dict, baseline)
        self.path = path
        self.is_recording = is_recording

    def check(self, facts: Facts, settings: Settings, with_catalog: bool = False) -> Iterator[Problem]:
        for name, rule in RULES.items():
            lacks_facts = (rule.needs_sidecar and not facts.has_sidecar) or (rule.needs_sql and not facts.output)
            if callable(rule.check) and rule.needs_catalog == with_catalog and not (lacks_facts or rule.needs_flows):
                yield from self.apply(name, facts, settings, with_catalog)

    def check_dataset(self, facts: Facts, settings: Settings) -> Iterator[Problem]:
        for name, rule in RULES.items():
            if rule.checks_datasets:
                yield from self.apply(name, facts, settings)

    def apply(self, name: str, facts: Facts, settings: Settings, with_catalog: bool = False) -> Iterator[Problem]:
        """Run a rule on a table, and report its new violations and the baseline's entries that are fixed."""
        rule = RULES[name]
        table = subject(facts.table, facts.instance)
        options = options_of(name, settings)
        is_on = options["level"] != "off"
        violations = list(rule.check(facts, options)) if callable(rule.check) and is_on else []
        known = self.baseline[name].get(table, set())
        of_catalog = {key for key in known if key.endswith(CATALOG_ONLY)}
        standing = {violation.column for violation in violations}
        if not with_catalog:  # an offline check cannot see whether these are fixed
            standing |= of_catalog
        if self.is_recording:
            known = self.baseline[name][table] = standing
        level: Level = "error" if options["level"] == "error" else "warning"
        for violation in violations:
            if violation.column not in known and not violation.is_settled:
                problem = Problem(name, violation.message, violation.fix, violation.location or facts.table.location)
                problem = replace(problem, cause=violation.cause, details=violation.details)
                yield replace(problem, level="warning" if violation.is_unsure else level)
        fixed = known - standing
        if is_on and fixed:
            columns = sorted(fixed - {""})
            where = f" for {listing(columns)}" if columns else ""
            # An edit in the UI can satisfy a rule about the catalog, and that must not fail somebody's merge.
            if rule.needs_catalog or fixed <= of_catalog:
                level = "warning"
            command = "plan" if rule.needs_catalog or fixed & of_catalog else "validate"
            yield self._outdated(command, f"{table} now passes `{name}`{where}", facts.table.location, level)

    def vanished(self, subjects: Collection[str], directories: list[Settings]) -> Iterator[Problem]:
        """Report entries for what is gone, such as a model that now has a sidecar, at the rule's strictest level."""
        for name, tables in self.baseline.items():
            default = RULES[name].level if name in RULES else "off"
            levels = {settings.get(name, {}).get("level", default) for settings in directories}
            gone = [table for table, columns in tables.items() if columns and table not in subjects]
            for table in gone:
                if self.is_recording:
                    del tables[table]
                elif levels - {"off"}:
                    level: Level = "error" if "error" in levels else "warning"
                    yield self._outdated("validate", f"{table} no longer violates `{name}`", Location(self.path), level)

    def _outdated(self, command: str, what: str, location: Location, level: Level) -> Problem:
        fix = f"Run `catalog-sync {command} --update-baseline` and commit {self.path}, so that it cannot come back."
        return Problem("baseline-outdated", f"{what}, but the baseline still excuses it.", fix, location, level)
