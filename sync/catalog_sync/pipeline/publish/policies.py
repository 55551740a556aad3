"""Gives each table of one template its policy, from the configuration, Git's history and the catalog's names."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial

from catalog_sync.datahub.resolver import Resolver
from catalog_sync.model.table import Table, TableName, Version
from catalog_sync.pipeline.services import Context
from catalog_sync.plan import values
from catalog_sync.plan.policy import Policy
from catalog_sync.repo.history import History

REPLACEMENT = "deprecated.replacement"


class Policies:
    def __init__(self, context: Context, template: str, resolver: Resolver, history: History) -> None:
        self._context, self._template, self._resolver, self._history = context, template, resolver, history
        self._time_ms = int(time.time() * 1000)

    def of(self, table: Table, git_wins: bool, base: str | None = None) -> Policy:
        directory = self._context.config.directory_of(table.location.path)
        return Policy(
            actor=self._context.config.actor,
            time_ms=self._time_ms,
            git_wins=git_wins,
            was_in_git=partial(self._was_in_git, table, cache(partial(self._urn, table))),
            commit=self._history.stamp,
            persists=bool(
                directory and directory.persist_docs and self._context.platform(self._template).comment_limits
            ),
            find=self._resolver.find,
            earlier=partial(self._versions, table),
            base_defaults=partial(self._defaults_at, base, table),
            is_later=self._history.is_later,
        )

    def _versions(self, table: Table) -> Iterator[Version]:
        return self._history.versions(self._urn(table), table.location.path)

    def _urn(self, table: Table) -> str:
        platform = self._context.platform(self._template)
        return platform.urn(platform.name(table))

    def _defaults_at(self, commit: str | None, table: Table) -> Table | None:
        config = self._history.config_at(commit) if commit else None
        return one.defaults if config and (one := config.directory_of(table.location.path)) else None

    def with_urns(self, table: Table) -> Table:
        if not (text := table.values.get(REPLACEMENT)):
            return table
        named = replace(text, value=self.table_urn(table, text.value))
        return replace(table, values={**table.values, REPLACEMENT: named})

    def table_urn(self, table: Table, typed: str) -> str:
        """The parts that `typed` leaves out are those of `table`."""
        if not typed or typed.startswith("urn:li:"):
            return typed
        platform = self._context.platform(self._template)
        own, parts = platform.name(table), typed.rsplit(".", 2)
        return platform.urn(TableName(*[own.project, own.dataset][: 3 - len(parts)], *parts))

    def _was_in_git(self, table: Table, urn: Callable[[], str], key: str, stored: str) -> bool | None:
        """Git has a value as it was typed, and the catalog as a URN or a number."""
        for version in self._history.versions(urn(), table.location.path):
            if key not in version.texts:
                continue
            typed = version.texts[key].value
            text = self.table_urn(table, typed) if key == f"/{REPLACEMENT}" else typed
            reference = values.reference(key[1:], text) if key.startswith("/") else None
            if values.as_stored(text, self._resolver.find(reference) if reference else None) == stored:
                return True
        return False if self._history.is_whole else None
