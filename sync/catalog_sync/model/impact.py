"""What lies downstream of a table."""

from dataclasses import dataclass, field


@dataclass
class Dependent:
    name: str
    urn: str  # empty for a model whose table is unknown
    kind: str  # "model" if the repository's SQL shows it, and otherwise DataHub's type of entity
    parent: str  # the name of what it reads
    path: str = ""
    reads: list[str] = field(default_factory=list)  # those of the parent's columns that are in question
    owners: list[str] = field(default_factory=list)


@dataclass
class Impact:
    table: str
    urn: str
    columns: list[str] = field(default_factory=list)  # those asked about; in a plan, those that the SQL drops
    dependents: list[Dependent] = field(default_factory=list)  # nearest first, each once
    is_complete: bool = True
    unread: list[str] = field(default_factory=list)  # SQL files that may name it, and are not understood
