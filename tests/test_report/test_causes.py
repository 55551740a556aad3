"""Unreadable SQL is summed up by cause."""

import pytest

from catalog_sync.report import markdown
from catalog_sync.workspace.reading import read_report


@pytest.fixture
def unreadable(project):
    for number in range(3):
        project.write(f"dags/sql/dw1/m{number}.sql", ("\n" * number + "SELECT 1 FROM `{{ params.env }}.t`").encode())
    project.write("dags/sql/dw1/odd.sql", "EXECUTE IMMEDIATE 'SELECT 1'")
    return project


def test_the_terminal_counts_the_models_and_lists_them_only_when_asked(unreadable):
    short, long = unreadable.text("validate").stdout, unreadable.text("validate", "--verbose").stdout
    summary = "3 models use `params.env`, which `sql.params` does not give."
    assert summary in short and "m1.sql" not in short and "odd.sql" in short
    assert summary in long and all(f"m{number}.sql" in long for number in range(3))


def test_the_json_and_the_baseline_keep_each_file(unreadable):
    assert unreadable.cli("validate").rules == ["sql-understood"] * 4
    unreadable.cli("validate", "--update-baseline")
    assert (unreadable.root / "catalog-sync-baseline.yml").read_text().count(".sql") == 4


def test_the_comment_counts_them_from_a_saved_report(unreadable):
    unreadable.cli("validate")
    comment = markdown.render(read_report(unreadable.root / ".catalog-sync/report.json"), "", None, 65_000)
    assert comment.count("params.env") == 1 and "3 models use" in comment


def test_drafting_a_folder_warns_of_unreadable_sql_and_drafting_the_file_fails(unreadable):
    unreadable.write("dags/sql/dw1/fine.sql", "SELECT 1 AS id")
    result = unreadable.text("draft", "dags")
    assert result.code == 0 and "3 models use" in result.stdout and "created dags/sql/dw1/fine.yml" in result.stdout
    assert "not-edited" in unreadable.cli("draft", "dags/sql/dw1/odd.sql", expect=1).rules
