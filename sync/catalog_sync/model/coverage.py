"""How much of a directory is documented."""

from dataclasses import astuple, dataclass, field

MEASURES = ("sidecar", "owner", "description", "columns")


@dataclass(frozen=True)
class Counts:
    models: int = 0
    with_sidecar: int = 0
    with_owner: int = 0
    with_description: int = 0
    columns_in_git: int = 0
    columns_only_in_catalog: int = 0
    columns_undescribed: int = 0

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(*(one + two for one, two in zip(astuple(self), astuple(other), strict=True)))

    @property
    def columns(self) -> int:
        return self.columns_in_git + self.columns_only_in_catalog + self.columns_undescribed

    def percent(self, measure: str) -> float | None:
        """Return None where there is nothing to measure."""
        part, whole = {
            "sidecar": (self.with_sidecar, self.models),
            "owner": (self.with_owner, self.models),
            "description": (self.with_description, self.models),
            "columns": (self.columns - self.columns_undescribed, self.columns),
        }[measure]
        return 100 * part / whole if whole else None


@dataclass(frozen=True)
class Coverage:
    directories: dict[str, Counts] = field(default_factory=dict)
    total: Counts = Counts()


@dataclass(frozen=True)
class Movement:
    directory: str
    before: Counts
    after: Counts
