"""`stale-sidecar` ignores a change to only comments or whitespace."""

import pytest

from catalog_sync.sql.syntax.formatting import is_reformatted

SQL = "dags/sql/dw1/orders.sql"


@pytest.mark.parametrize(
    ("dialect", "old", "new", "expected"),
    [
        ("bigquery", "SELECT a,b GROUP BY 1", "-- It's new\r\nSELECT a, /* x */\n  b # y\nGROUP\n  BY 1\n", True),
        (
            "bigquery",
            "SELECT {{ds}}{% if x %}, 1{% endif %}",
            "{# it's #}SELECT {{ ds }}\n{% if x %}\n, 1\n{% endif %}",
            True,
        ),
        ("bigquery", "BEGIN CALL a(1); END", "BEGIN\n  CALL a( 1 ); -- Why\nEND", True),
        ("bigquery", "SELECT '-- a'", "SELECT '-- b'", False),
        ("bigquery", "SELECT '''it's /* a */'''", "SELECT '''it's /* b */'''", False),
        ("bigquery", "SELECT 'a b', `c d`", "SELECT 'a  b', `c d`", False),
        ("bigquery", "SELECT a b", "SELECT ab", False),
        ("bigquery", "SELECT a -- x\n, b", "SELECT a -- x , b", False),
        ("bigquery", "SELECT a{{ x }}", "SELECT a {{ x }}", False),
        ("bigquery", "SELECT {{ f('{# a #}') }}", "SELECT {{ f('{# b #}') }}", False),
        ("bigquery", "-- {% set x = 1 %}\nSELECT {{ x }}", "-- {% set x = 2 %}\nSELECT {{ x }}", False),
        ("bigquery", "SELECT {{ x }}", "SELECT -- {{ x }}", False),
        ("bigquery", "SELECT 'a", "SELECT 'b", False),
        ("postgres", "SELECT a # 1", "SELECT a # 2", False),
        ("postgres", "SELECT $$ -- a $$", "SELECT $$ -- b $$", False),
    ],
)
def test_what_is_only_formatting(dialect, old, new, expected):
    assert is_reformatted(old, new, dialect) is expected


def test_reformatted_sql_is_still_ingested_and_makes_no_sidecar_stale(project, bigquery, orders):
    project.write(SQL, "-- One row.\nSELECT\n  1\n")
    bigquery.add("shop.orders", {"id": "INTEGER"})
    result = project.cli("plan", "--base", "HEAD")
    assert "stale-sidecar" not in result.rules and result.changes()
    project.write(SQL, "-- One row.\nSELECT\n  2\n")
    assert project.cli("validate", "--base", "HEAD").rules == ["stale-sidecar"]


def test_the_same_goes_for_an_included_file(project):
    project.model("shop.orders", sql="SELECT {% include 'part.j2' %}")
    project.write("dags/sql/part.j2", "1")
    project.commit()
    for text, rules in [("1 {# Why #}", []), ("2", ["stale-sidecar"])]:
        project.write("dags/sql/part.j2", text)
        project.commit()
        assert project.cli("validate", "--base", "HEAD~").rules == rules
