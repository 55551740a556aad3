"""Loads a sidecar. `load_sidecar` does it all, and its variants do less where speed matters."""

from collections.abc import Callable
from contextlib import suppress

from catalog_sync.model.problem import Location, Problem, SyncError
from catalog_sync.model.table import Table, TableName
from catalog_sync.project.sidecars.checks import check_format, check_table, cut_descriptions
from catalog_sync.project.sidecars.table import read_table
from catalog_sync.yamlio.reader import read_yaml

# Fills in the shared text that a table's descriptions refer to, as `SharedText.expand` does.
ExpandText = Callable[[Table], tuple[Table, list[Problem]]]

# Defaults for a caller to which the table's name does not matter. The file may leave the name to `layout`.
ANY_NAME = Table(TableName("", "", "any"), Location(""))


def load_sidecar(
    path: str, content: bytes, defaults: Table | None = None, expand_text: ExpandText | None = None
) -> tuple[Table | None, list[Problem]]:
    """Read and check a sidecar, with its directory's defaults and its shared text filled in.

    Return every problem, and as much of the table as can be read, for the rules to go on with.
    """
    try:
        document = read_yaml(path, content)
        problems = check_format(document, defaults)
    except SyncError as error:
        return None, [error.problem]
    table = read_table(document, defaults)
    if table is None:
        return None, [*problems, *cut_descriptions(document)]
    problems += check_table(document, table)
    if expand_text:
        table, text_problems = expand_text(table)
        problems += text_problems
    return table, problems


def load_unchecked(
    path: str, content: bytes, defaults: Table | None = None, *, until: str | None = None
) -> Table | None:
    """Read a sidecar without its checks and its shared text. Return None unless it names a table."""
    with suppress(SyncError):
        table = read_table(read_yaml(path, content, until=until), defaults)
        if table and table.name.table:
            return table
    return None


def load_table_block(path: str, content: bytes, defaults: Table | None = None) -> Table | None:
    """Do as `load_unchecked` does, but read no further than the `table` block."""
    return load_unchecked(path, content, defaults, until="table")
