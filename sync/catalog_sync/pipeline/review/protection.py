"""Finds the sensitive tags and classifications that a run takes away.

The catalog's changes show what is really removed, by a catch-up too. The files show it offline, and also show what
never reaches the catalog as a removal, such as a column's new name.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from catalog_sync.deciding.renames import GOES_ALONG
from catalog_sync.lineage.comparison import Comparison
from catalog_sync.model.change import Change
from catalog_sync.model.effects import Effect
from catalog_sync.model.kinds import TAGS
from catalog_sync.model.problem import Location, Problem, listing
from catalog_sync.model.results.report import Report
from catalog_sync.model.table import Member, Table, column_key, with_structs
from catalog_sync.pipeline.review.revisions import Columns, Revision, dataset_revisions, revisions
from catalog_sync.pipeline.validate.stage import Checked
from catalog_sync.project.config.file import Config
from catalog_sync.project.project import Project
from catalog_sync.rules.protection import (
    CLASSIFICATION,
    CLASSIFICATION_KEYS,
    IF_IT_EXISTS,
    ONLY_IN_GIT,
    Place,
    classification,
    lost_classification,
    lost_tag,
    sensitive_tags,
)
from catalog_sync.rules.ratchet import Settings, options_of
from catalog_sync.rules.sensitive import SENSITIVE_UPSTREAM, tag_key
from catalog_sync.rules.standards import KNOWN_CLASSIFICATION


class Protection:
    """Goes by the settings on both sides of the change, so that changing those too hides nothing."""

    def __init__(self, project: Project, report: Report) -> None:
        self._report, self._config = report, project.config
        self._old_config = (project.history.config_at(report.base) if report.base else None) or project.config
        self._watched: set[str] = set()
        for config in (self._old_config, self._config):
            for rules in (config.rules, *(directory.rules for directory in config.directories)):
                self._watched.update(map(tag_key, options_of(SENSITIVE_UPSTREAM, rules)["tags"]))
        self._published = {table.name for table in report.tables if table.published}

    def revisions(self, checked: Checked) -> list[Revision]:
        """List the selected tables that have any protection, before or after the change."""
        if not checked.selection.base:
            return []
        found = revisions(checked, self._old_config, self._is_protected)
        if checked.selection.changes_config:
            found = chain(found, dataset_revisions(checked, self._old_config))
        return [pair for pair in found if self._is_protected(pair.before) or self._is_protected(pair.after)]

    def in_catalog(self) -> list[Problem]:
        return self._unsaid(self._in_catalog())

    def in_files(self, comparison: Comparison, revised: Iterable[Revision]) -> list[Problem]:
        return self._unsaid(self._in_files(comparison, revised))

    def _unsaid(self, problems: Iterable[Problem]) -> list[Problem]:
        """Leave out what the report already says."""
        said = {_identity(problem) for problem in self._report.problems if problem.effect is Effect.UNPROTECTED}
        losses: dict[object, Problem] = {}
        for problem in problems:
            losses.setdefault(_identity(problem), problem)
        return [problem for identity, problem in losses.items() if identity not in said]

    def _in_files(self, comparison: Comparison, revised: Iterable[Revision]) -> Iterator[Problem]:
        yield from self._in_settings()
        for revision in revised:
            yield from self._lost_tags(revision, Columns(comparison, revision))
            if problem := self._lost_classification(revision):
                yield problem

    def _is_protected(self, table: Table) -> bool:
        return bool(classification(table) or sensitive_tags(table, self._watched))

    def _orders(self, path: str) -> list[Sequence[str]]:
        configs = self._old_config, self._config
        return [options_of(KNOWN_CLASSIFICATION, _rules_at(config, path))["allowed"] for config in configs]

    def _in_catalog(self) -> Iterator[Problem]:
        for table in self._report.tables:
            for change in table.changes:
                if not change.old or change.note == GOES_ALONG:
                    continue
                place = Place(table.name, change.column or "", Location(table.yml_path))
                if tag := self._removed_tag(change):
                    yield lost_tag(place, tag)
                elif levels := _changed_classification(change):
                    orders = self._orders(table.yml_path)
                    if problem := lost_classification(place, *levels, orders):
                        yield problem

    def _removed_tag(self, change: Change) -> str | None:
        if change.kind != TAGS.noun or change.action != "remove":
            return None
        # A tag that was made in the UI is labelled with its random id and its name.
        names = change.old.split(", named ", 1)
        if self._config.openmetadata_service:  # there, the last part of its name is enough
            names.append(names[0].rpartition(".")[2])
        return next((name for name in names if tag_key(name) in self._watched), None)

    def _in_settings(self) -> Iterator[Problem]:
        """Report the tags that are no longer followed, since the next change could then spread them unseen."""
        directories: defaultdict[str, list[str]] = defaultdict(list)
        for directory in self._config.directories:
            if before := self._old_config.directory_of(directory.path):
                followed = _followed_tags(directory.rules)
                for key, tag in _followed_tags(before.rules).items():
                    if key not in followed:
                        directories[tag].append(directory.path)
        for tag, paths in directories.items():
            message = f"`{SENSITIVE_UPSTREAM}` no longer follows the tag `{tag}` in {listing(paths, 3)}."
            yield Problem("protection-removed", message, location=Location(self._config.path), level="warning")

    def _lost_tags(self, revision: Revision, columns: Columns) -> Iterator[Problem]:
        name, after = str(revision.name), revision.after
        remaining = sensitive_tags(after, self._watched)

        def has_tag(column: str, key: str) -> bool:
            return any((holder, key) in remaining for holder in with_structs(column_key(column)))

        for (old_key, key), tag in sensitive_tags(revision.before, self._watched).items():
            column = columns.new_name(old_key)
            if column and columns.is_dropped(column):
                for heir in columns.replacements(old_key):
                    if not has_tag(heir, key):
                        fix = f"Tag it, and add `renamed_from: {column}` if it is the same column."
                        remark = f" of `{column}`, whose place it takes"
                        yield lost_tag(Place(name, heir, columns.location(heir)), tag.value, remark, fix)
                continue
            if has_tag(column, key):
                continue
            is_renamed = column_key(column) != old_key
            remark = "" if is_renamed or self._is_taken_back(revision, column, tag) else ONLY_IN_GIT
            if column and not columns.is_known(column):  # only a default names it
                if name in self._published or not columns.may_exist(column):
                    continue
                remark += IF_IT_EXISTS
            yield lost_tag(Place(name, column, columns.location(column)), tag.value, remark)

    def _is_taken_back(self, revision: Revision, column: str, tag: Member) -> bool:
        """Tell whether the catalog will lack a tag that Git no longer has. With no `tags` key, it usually stays."""
        after = revision.after
        if revision.starts_afresh or self._config.withdraws_from(after):
            return True
        if f"{column_key(column)}/{TAGS.key}" in after.without_defaults().all_lists():
            return True
        with_defaults = {column_key(listed.name): listed.lists for listed in after.columns_with_lists()}
        was_default = tag.location.path != revision.before.location.path
        return was_default and TAGS.key in (with_defaults.get(column_key(column), {}) if column else after.lists)

    def _lost_classification(self, revision: Revision) -> Problem | None:
        old, new = classification(revision.before), classification(revision.after)
        if not old:
            return None
        location = new.location if new else revision.after.location
        stays = not (new or revision.starts_afresh or self._config.withdraws_from(revision.after))
        place, orders = Place(str(revision.name), "", location), self._orders(revision.after.location.path)
        return lost_classification(place, old.value, new.value if new else "", orders, ONLY_IN_GIT if stays else "")


def _changed_classification(change: Change) -> tuple[str, str] | None:
    """Give the old and the new classification, if the change is to that."""
    old, new = change.old, change.new or ""
    if change.kind in CLASSIFICATION_KEYS:
        return old, new
    name = f"{CLASSIFICATION} = "  # as an undo reports a property
    if change.kind == "property" and old.startswith(name):
        return old.removeprefix(name), new.removeprefix(name)
    return None


def _rules_at(config: Config, path: str) -> Settings:
    directory = config.directory_of(path)
    return directory.rules if directory else config.rules


def _followed_tags(rules: Settings) -> dict[str, str]:
    options = options_of(SENSITIVE_UPSTREAM, rules)
    return {} if options["level"] == "off" else {tag_key(tag): tag for tag in options["tags"]}


def _identity(problem: Problem) -> object:
    """Identify a loss, whether the files or the catalog showed it."""
    if not (value := problem.value):
        return problem.message
    tag = tag_key(value.catalog or "").rpartition(".")[2] if value.kind == TAGS.key else ""
    return problem.subject, value.kind, column_key(value.column or ""), tag
