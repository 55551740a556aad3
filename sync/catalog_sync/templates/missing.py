"""Names the values that a template lacks, and marks their places in the rendered SQL."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from catalog_sync.model.not_understood import NotUnderstood

UNSET = "unset_in_datasets_yml_"  # in rendered SQL, this starts the mark of a missing value
MARK = re.compile(rf"{UNSET}((?:[0-9a-f]{{2}})+)z", re.IGNORECASE)
_SETTINGS = ("params", "vars", "values", "functions")
_WHY = {
    **{key: f"which `sql.{key}` does not give" for key in _SETTINGS},
    "run": "which only the run knows",
    "macro": "which only dbt can run",
    "environment": "which is not set, or is a secret",
    "placeholder": "which stands for a secret, or for a value that is not set",
    "unsupported": "which catalog-sync cannot work out",
}


class MissingValue(NamedTuple):
    source: str  # the key under `sql` that could give it, or else one of the other keys of `_WHY`
    name: str  # as the template spells it
    path: str = ""  # below that key

    def child(self, key: object) -> "MissingValue":
        return MissingValue(self.source, f"{self.name}.{key}".lstrip("."), f"{self.path}.{key}".lstrip("."))

    @property
    def is_call(self) -> bool:
        return self.source in ("functions", "macro")

    @property
    def mark(self) -> str:
        """A word that stands for the value. It says what is missing, also after a change of case."""
        return UNSET + "\0".join(self).encode(errors="replace").hex() + "z"


class Rendering(NamedTuple):
    """What a template gives on one of its branches."""

    texts: list[str]  # the distinct ones, over the moments that were tried
    deciding: str = ""  # the marks of the missing values that choose among the branches
    is_incremental: bool = False  # dbt's `is_incremental()` was true


def marked_in(text: str) -> list[MissingValue]:
    """List the missing values whose marks are in the text."""
    missing = []
    for code in MARK.findall(text):
        fields = bytes.fromhex(code).decode(errors="replace").split("\0")
        if len(fields) == len(MissingValue._fields) and fields[0] in _WHY:
            missing.append(MissingValue(*fields))
    return missing


def refusal(missing: Iterable[MissingValue]) -> NotUnderstood:
    """Build the error for missing values. It names the first, and needs all that datasets.yml could give."""
    missing = list(missing)
    first, *_ = missing
    verb = "call" if first.is_call else "use"
    what = f"`{first.name[:200]}`, {_WHY[first.source]}"
    if first.source == "macro":
        what = f"the macro {what}"
    needs = dict.fromkeys(f"{value.source}.{value.path}" for value in missing if value.source in _SETTINGS)
    return NotUnderstood(f"it {verb}s {what}", f"{verb} {what}", needs)
