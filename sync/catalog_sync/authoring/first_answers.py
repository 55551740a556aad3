"""Asks dbt and Dataform about a repository that is not set up yet, and says what they answered."""

import os
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace

from catalog_sync.frameworks.dbt.target import choose_target
from catalog_sync.frameworks.seam import PLACEHOLDER, Framework, Node, Request
from catalog_sync.model.problem import Location, Problem, SyncError, count, listing

_MOST_NAMED = 8  # projects in a message


class FirstAnswers:
    def __init__(self) -> None:
        self._nodes: list[Node] = []  # those that have a table
        self._problems: list[Problem] = []
        self._target_projects: list[str] = []  # from dbt's profiles, which say this much even if dbt fails
        self.without_dataset: set[str] = set()  # the folders of the dbt projects that need a default one

    def ask(self, framework: Framework, request: Request, announce: Callable[[str], None]) -> None:
        """Ask about one project. A failure is only a warning, since the repository can be set up all the same."""
        announce(f"Asking {framework.name} for its models")
        try:
            if framework.name == "dbt":
                self._read_target(request)
            answer = framework.ask(request)
        except SyncError as error:
            self._problems += [replace(problem, level="warning") for problem in error.problems]
            return
        nodes = [node for node in answer.nodes if not node.why_no_table]
        self._nodes += nodes
        sources = sum(node.is_source for node in nodes)
        texts = sum(bool(description.text.strip()) for node in nodes for description in node.descriptions)
        message = f"{framework.name} builds {count(len(nodes) - sources, 'table')}"
        message += f" and reads {sources:,} more" if sources else ""
        message += f". They have {count(texts, 'description')}, and need no sidecar."
        self._problems.append(Problem("models-read", message, level="notice"))

    def _read_target(self, request: Request) -> None:
        target = choose_target(request, os.environ).values
        if PLACEHOLDER in str(target.get("schema")):
            self.without_dataset.add(request.folder)
        if PLACEHOLDER not in (project := str(target.get("database", PLACEHOLDER))):
            self._target_projects.append(project)

    @property
    def projects(self) -> list[str]:
        """The projects that the tools build in, the most used first."""
        return _projects_of([node for node in self._nodes if not node.is_source]) or self._target_projects

    def problems(self, config: str, in_recipe: list[str]) -> Iterator[Problem]:
        if in_recipe and (others := [name for name in _projects_of(self._nodes) if name not in in_recipe]):
            message = (
                f"Tables in these projects are skipped, since the recipe lacks them: {listing(others, _MOST_NAMED)}."
            )
            fix = "If one is only a default for development, give production's under `sql.vars`, or set its `env_var`."
            yield Problem("to-do", message, fix, Location(config), "notice")
        yield from self._problems


def _projects_of(nodes: list[Node]) -> list[str]:
    uses = Counter(node.table.project for node in nodes)
    return [project for project, _ in uses.most_common() if project and PLACEHOLDER not in project]
