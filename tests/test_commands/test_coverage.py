import pytest

from project import urn


@pytest.fixture
def documented(project, gms, bigquery, orders):
    """`orders` has six columns, and `bare` two and no sidecar."""
    bigquery.add("shop.bare", {"a": "STRING", "b": "STRING"})
    project.cli("run", path := project.model("shop.bare"))
    (project.root / path).unlink()
    gms.put(urn("shop.bare"), "ownership", {"owners": [{"owner": "urn:li:corpGroup:a", "type": "NONE"}]})
    gms.edit_column(urn("shop.bare"), "a", description="x" * 300)
    project.config(defaults={"dataset_id": "shop"})
    project.model("shop.orders", columns={"id": "Key", "note": "", "not_built": "Text"})
    project.commit()


def test_real_columns_are_counted_by_where_their_text_is(project, documented):
    counts = {"models": 2, "with_sidecar": 1, "with_owner": 1, "with_description": 1}
    counts |= {"columns_in_git": 1, "columns_only_in_catalog": 2, "columns_undescribed": 5}
    assert project.cli("coverage").json == {"directories": {"dags/sql/dw1": counts}, "total": counts}
    assert "███▒▒▒▒▒▒▒▒···················   37%" in project.text("coverage").stdout
    row = "| `dags/sql/dw1` | 2 | 50% | 50% | 50% | 37% | 1 | 2 | 5 |"
    assert row in project.text("coverage", "--format", "markdown").stdout


def test_fail_under(project, documented):
    project.cli("coverage", "--fail-under", "37.5")
    assert "37.5%, under 38%" in project.cli("coverage", "--fail-under", "38", expect=1).stderr
    project.cli("coverage", "--fail-under", "50", "--measure", "sidecar")


def test_the_pull_request_shows_how_it_moves(project, bigquery, documented, actions, github):
    actions.branch(12)
    bigquery.add("shop.bare", {"a": "STRING", "b": "STRING", "c": "STRING", "d": "STRING"})
    project.model("shop.bare", "Text", dict.fromkeys("bcd", "Text"))
    actions.pull_request(12)
    assert "| `dags/sql/dw1` | 50% → **100%** | 50% | 50% → **100%** | 37% → **60%** |" in github.ours(12)[0]
