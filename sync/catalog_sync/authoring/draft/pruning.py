"""`draft --prune`: decides which of a sidecar's columns are known to be gone.

Only the SQL can show that. A column that the warehouse lacks may just not be built yet.
"""

from collections.abc import Iterator

from catalog_sync.authoring.sidecar_edits import SidecarEdit
from catalog_sync.lineage.graph import Graph
from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.model.problem import Location, Problem, listing
from catalog_sync.model.table import Column, column_key, with_structs
from catalog_sync.model.warehouse import Found
from catalog_sync.project.inventory import ModelTable
from catalog_sync.sql.value import Value


class Pruner:
    def __init__(self, graph: Graph, entry: ModelTable, built: Found | None) -> None:
        self._row = Value()
        self._doubt = "the model has no SQL"  # why a column that is nowhere to be seen may still exist
        if entry.model.sql_path:
            try:
                self._row = graph.output(entry).row
                self._doubt = "the SQL does not name all of its columns and fields"
            except NotUnderstood as error:
                self._doubt = f"the SQL is not understood ({error})"
        self._in_sql = {column_key(name) for name, _ in self._row.walk()}
        self._built = {column_key(field.name) for field in built.fields} if built else set()
        self._is_built = built is not None

    def is_gone(self, name: str) -> bool:
        # A quoted name may hold a dot, and no query names the pseudo-columns of its own table.
        if column_key(name) in self._in_sql or name.upper().startswith(("_PARTITION", "_TABLE_SUFFIX", "_FILE_NAME")):
            return False
        return self._row.at(name) is None

    def prune(self, sidecar: SidecarEdit) -> Iterator[Problem]:
        """Mark the entries to remove, and say which others stay though their columns were not found."""
        unsure = []
        for column in sidecar.own.columns:
            if not self.is_gone(column.name):
                if column_key(column.name) not in self._in_sql and column_key(column.name) not in self._built:
                    unsure.append(column.name)
            elif old_name := self._awaited_rename(sidecar, column):
                message = f"`{column.name}` stays, since it is renamed from `{old_name}`, which the SQL may still have."
                fix = "Rename the column in the SQL, or remove the entry by hand."
                yield Problem("not-pruned", message, fix, column.location, "notice")
            else:
                sidecar.remove(column)
        if unsure:
            warehouse = "The warehouse does not have" if self._is_built else "Nothing shows whether the table has"
            message = f"{warehouse} {listing(unsure)}. That was not pruned, since {self._doubt}."
            fix = "If a column is gone for good, remove its entry by hand."
            cause = "list columns that could not be found, and that were not pruned"
            yield Problem("not-pruned", message, fix, Location(sidecar.path), "notice", cause=cause)

    def _awaited_rename(self, sidecar: SidecarEdit, column: Column) -> str | None:
        """Return the old name of the column or its struct, if the sidecar was renamed ahead of the SQL."""
        for name in with_structs(column.name):
            listed = sidecar.listed(name)
            if listed and listed.renamed_from and self.is_gone(name) and not self.is_gone(listed.renamed_from.value):
                return listed.renamed_from.value
        return None
