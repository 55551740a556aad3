"""Reads from Git and the catalog the facts that deciding needs, and passes them on as values."""

import time
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from itertools import takewhile

from catalog_sync.catalog.deciding.decision import Decision, Fact, Policy, Question
from catalog_sync.catalog.deciding.table import in_question, missing_entries, questions, test_fact
from catalog_sync.catalog.deciding.values import differs
from catalog_sync.catalog.protocol import Catalog, HasLimits
from catalog_sync.catalog.tables import found
from catalog_sync.model.change import Stamp
from catalog_sync.model.ids import entity_type
from catalog_sync.model.kinds import ALL_KINDS, DESCRIPTION, KINDS, Kind, Wish, kind_of, references_of, wishes_of
from catalog_sync.model.markdown import is_respelling
from catalog_sync.model.problem import Location
from catalog_sync.model.state import Author, Entry, TableState
from catalog_sync.model.table import Table, Withdrawn
from catalog_sync.model.vocabulary import Names, Reference
from catalog_sync.model.warehouse import urn_of
from catalog_sync.repo.project import Project


class Policies:
    """Serves the tables of one template."""

    def __init__(self, project: Project, template: str, catalog: Catalog, base: str | None = None) -> None:
        self._config, self._history, self._platform = project.config, project.history, project.platform(template)
        self._catalog, self._base = catalog, base
        self._limits = catalog if isinstance(catalog, HasLimits) else None
        self.stamp = Stamp(self._config.actor, int(time.time() * 1000), self._history.stamp)

    def wishes(self, table: Table, kinds: Collection[Kind] = KINDS.values()) -> list[Wish]:
        table = self.with_ids(table)
        return wishes_of(table, self._names(reference for reference, _ in references_of(table, kinds)), kinds)

    def with_ids(self, table: Table) -> Table:
        """Complete the name of each table that the sidecar refers to, and leave out what the catalog cannot hold."""
        table = self._limits.storable(table) if self._limits else table
        named = {key: text for key, text in table.values.items() if kind_of(key).refers_to == "table"}
        ids = {key: replace(text, value=self.table_id(table, text.value)) for key, text in named.items()}
        return replace(table, values={**table.values, **ids}) if ids else table

    def fit(self, decision: Decision, wishes: list[Wish]) -> None:
        if self._limits:
            self._limits.fit(decision, wishes)

    def table_id(self, table: Table, typed: str) -> str:
        is_name = typed and not entity_type(typed)
        return self._platform.urn(self._platform.name(table).resolve(typed)) if is_name else typed

    def basic(self, table: Table, git_wins: bool) -> Policy:
        """Return the policy before any stored value is known."""
        directory = self._config.directory_of(table.location.path)
        persists = bool(directory and directory.persist_docs and self._platform.comment_limits)
        history = self._history
        policy = Policy(git_wins, persists=persists, has_history=bool(history.head), has_whole_history=history.is_whole)
        if table.is_dataset:
            return replace(policy, persists=False, withdraws=self._config.withdraws)
        return replace(policy, withdraws=bool(directory and directory.withdraws))

    def unless_behind(self, policy: Policy, state: TableState) -> Policy:
        """Allow only filling in what is absent, if a later commit than the checked-out one has published here."""
        if any(self._history.is_later(stamp.commit, stamp.time_ms) for stamp in self._catalog.stamps(state)):
            return replace(policy, git_wins=False, has_whole_history=False, is_behind=True)
        return policy

    def with_withdrawn(self, policy: Policy, withdrawn: Iterable[Withdrawn]) -> Policy:
        items = set()
        for one in withdrawn:
            column, _, key = one.list_key.rpartition("/")
            entry = KINDS[key].entry(key, one.member, self._names(KINDS[key].references(key, one.member)))
            items.add((key, column, KINDS[key].identity(entry)))
        return replace(policy, withdrawn=frozenset(items))

    def with_facts(
        self, policy: Policy, table: Table, wishes: list[Wish], state: TableState, in_catalog: bool = True
    ) -> Policy:
        """Add what Git's history and the catalog say about the stored values that Git does not want."""
        stored = [(wish, entry, Fact.of(wish, entry)) for wish, entry in in_question(wishes, state, policy)]
        texts = {fact: wish for wish, _, fact in stored if wish.kind is DESCRIPTION and in_catalog}
        respelt = {
            fact for fact, wish in texts.items() if wish.entries and is_respelling(fact.value, wish.entries[0].value)
        }
        # Where Git wins, our own entries leave a list that the sidecar has, whatever their history.
        asked = {
            fact
            for wish, entry, fact in stored
            if wish.is_default
            or wish.is_removed
            or not (wish.kind.is_list and policy.git_wins and entry.author is Author.US)
        }
        from_git = {} if policy.is_behind else self.from_git(table, asked, texts.keys() - respelt)
        references = [wish.kind.reference_to(entry) for wish, entry, _ in stored]
        references += [Reference("property", wish.name) for wish, _, _ in stored if wish.name]
        references += [one for one, _ in references_of(self.with_ids(table), {wish.kind for wish in wishes})]
        has_default = any(wish.is_default and not wish.kind.is_list for wish, _, _ in stored)
        defaults = self._base_defaults(table) if has_default else frozenset()
        # A text that Git once had exactly is outdated, even if the difference does not show.
        policy = replace(
            policy, from_git=from_git, base_defaults=defaults, respelt=frozenset(respelt - from_git.keys())
        )
        removable = self._listed_when_written(table, state, dict(missing_entries(wishes, state, policy)))
        edits = self._catalog.last_edits(state, {*questions(wishes, state, policy), *removable}) if in_catalog else {}
        policy = replace(policy, edits=edits, names=self._names(filter(None, references)))
        return self._without_outdated_imports(policy, wishes, state) if policy.altered else policy

    def _without_outdated_imports(self, policy: Policy, wishes: list[Wish], state: TableState) -> Policy:
        """A change that only takes over somebody's edit does not overwrite a later edit of that value."""
        altered = (wish for wish in wishes if wish.entries and not wish.kind.is_list and policy.wins(wish))
        edited = {slot: wish for wish in altered if (slot := wish.slot(state)) and Question(slot) in policy.edits}
        outdated = set()
        for slot, history in self._catalog.histories(state, edited).items():
            theirs = takewhile(lambda pair: not pair[1], history.texts[:-1])  # who wrote the oldest is not known
            if any(text is not None and not differs(edited[slot], (Entry(text),)) for text, _ in theirs):
                outdated.add(edited[slot].value_key())
        return replace(policy, altered=(policy.altered or frozenset()) - outdated)

    def _listed_when_written(self, table: Table, state: TableState, missing: dict[Fact, Question]) -> set[Question]:
        """Nobody can have removed an entry that Git gained after its list was last written. That saves requests."""
        written = {fact: self._catalog.written_at(state, question.slot) for fact, question in missing.items()}
        found: set[Question] = set()
        for version, since in self._history.dated_versions(state.urn, table.location.path) if missing else ():
            listed = {fact for fact, _ in self._facts(version, {ALL_KINDS[fact.kind] for fact in written})}
            found |= {missing[fact] for fact in written.keys() & listed if since <= written[fact]}
            if not (written := {fact: at for fact, at in written.items() if fact in listed and at < since}):
                break
        return found

    def from_git(self, table: Table, facts: set[Fact], may_be_respelt: Collection[Fact] = ()) -> dict[Fact, bool]:
        """Find which of these were in effect for the table at some commit, and whether only as defaults."""
        known: dict[Fact, bool] = {}
        urn = urn_of(self._platform, table) if facts else ""
        for version in self._history.versions(urn, table.location.path) if facts else ():
            by_default: dict[Fact, bool] = {}
            for fact, location in self._facts(version, {ALL_KINDS[fact.kind] for fact in facts - known.keys()}):
                by_default[fact] = by_default.get(fact, True) and location.path != version.location.path
            typed = {fact[:3]: fact.value for fact in by_default} if may_be_respelt else {}
            loose = (one for one in may_be_respelt if one not in known and one[:3] in typed)
            by_default |= {one: False for one in loose if is_respelling(one.value, typed[one[:3]])}
            known = {fact: by_default[fact] for fact in facts & by_default.keys()} | known
            if len(known) == len(facts):
                break
        return known

    def _facts(self, table: Table, kinds: Collection[Kind]) -> Iterator[tuple[Fact, Location]]:
        for wish in self.wishes(table, kinds):
            for entry, member in zip(wish.entries, wish.members, strict=True):
                yield Fact.of(wish, entry), member.location
        yield from ((test_fact(table.logic(test)), test.location) for test in table.tests)

    def _base_defaults(self, table: Table) -> frozenset[Fact]:
        config = self._history.config_at(self._base) if self._base else None
        directory = config.directory_of(table.location.path) if config else None
        singles = [kind for kind in KINDS.values() if not kind.is_list]
        return frozenset(fact for fact, _ in self._facts(directory.defaults, singles)) if directory else frozenset()

    def _names(self, references: Iterable[Reference]) -> Names:
        return found(self._catalog.look_up(references))
