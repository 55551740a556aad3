"""Reads the `datasets` of `datasets.yml`."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from catalog_sync.model.problem import Location, Problem
from catalog_sync.model.table import Table, TableName, composed
from catalog_sync.project.sidecars.checks import cut_description
from catalog_sync.project.sidecars.governance import read_lists, read_values, text_at
from catalog_sync.yamlio.reader import Document


@dataclass(frozen=True)
class Dataset:
    table: Table  # what the entry wants, with its shared text not filled in
    template: str
    warnings: tuple[Problem, ...]


def read_datasets(
    document: Document, templates: set[str], find_template: Callable[[str | None, Location], str]
) -> Iterator[Dataset]:
    """Read each entry. `templates` are those of the listed directories."""
    data = document.data
    for index, entry in enumerate(data.get("datasets", ())):
        steps = "datasets", index
        project = entry.get("project_id") or data.get("defaults", {}).get("project_id", "")
        table = Table(
            TableName(composed(project.strip()), composed(entry["dataset_id"].strip()), ""),
            document.locate(*steps, "dataset_id"),
            description=text_at(document, entry, *steps, "description"),
            lists=read_lists(document, entry, *steps),
            values=read_values(document, entry, *steps),
            is_dataset=True,
        )
        if len(templates) == 1 and "recipe" not in entry:  # with only one template, no entry needs to name it
            (template,) = templates
        else:
            template = find_template(entry.get("recipe") or data.get("recipe"), table.location)
        yield Dataset(table, template, tuple(cut_description(document, entry, *steps)))
