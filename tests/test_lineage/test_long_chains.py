"""Columns are followed along a chain of models of any length, in whichever order those are analysed."""

import pytest

from catalog_sync.lineage.analyses import Analyses
from catalog_sync.pipeline.opening import OpenProject

LENGTH = 100


def write_chain(project, last):
    """The first model, by path, is the one furthest downstream."""
    for number in range(LENGTH):
        sql = f"SELECT * FROM shop.step_{number + 1:03}" if number + 1 < LENGTH else last
        project.model(f"shop.step_{number:03}", sql=sql)


def columns_of_first(project):
    with OpenProject(project.root) as opened:
        row = opened.graph.row(opened.inventory.models[0])
        return list(row.fields or ()), row.is_fully_named


def test_the_end_of_a_chain_has_the_columns_of_its_start(project, monkeypatch):
    write_chain(project, "SELECT 1 AS id")
    begun, follow = [], Analyses._follow
    monkeypatch.setattr(Analyses, "_follow", lambda *arguments: begun.append(1) or follow(*arguments))
    assert columns_of_first(project) == (["id"], True)
    assert LENGTH <= len(begun) <= 2 * LENGTH
    begun.clear()
    assert columns_of_first(project) == (["id"], True) and not begun


@pytest.mark.parametrize("last", ["SELECT id FROM shop.step_000", "SELECT id FROM shop.step_050"])
def test_a_long_circle_ends(project, last):
    write_chain(project, last)
    assert columns_of_first(project) == (["id"], True)
