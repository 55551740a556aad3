"""`draft --from-comments` and `draft --prune`."""

import pytest

from test_authoring.test_draft import columns

HEAD = "version: 1\ntable: {dataset_id: shop, name: sales}\ncolumns:\n"


def sales(project, sql, entries):
    if sql:
        project.write("dags/sql/dw1/sales.sql", sql)
    return project.root / project.write("dags/sql/dw1/sales.yml", (HEAD + entries).encode())


def test_a_comment_is_taken_only_where_there_is_no_text(project, gms, bigquery, orders):
    bigquery.add("shop.orders", {"id": "INTEGER: The warehouse's", "email": "STRING", "note": "STRING", "x": "STRING"})
    edit = {"fieldPath": "email", "description": "Theirs"}
    gms.put(orders, "editableSchemaMetadata", {"editableSchemaFieldInfo": [edit]})
    sql = "SELECT\n" + "".join(f" 1 AS {name}, -- From the SQL\n" for name in ("id", "email", "note", "x", "unbuilt"))
    path = project.model("shop.orders", columns={"note": ""}, sql=sql)
    project.cli("draft", path)
    assert "From the SQL" not in columns(project, "orders").values()
    assert project.cli("draft", path, "--from-comments").json["descriptions"] == 2
    taken = dict.fromkeys(("x", "unbuilt"), "From the SQL")
    assert columns(project, "orders") == {"note": "", "id": "The warehouse's", "email": None, **taken}
    assert project.cli("draft", path, "--from-comments").json["files"] == []


def test_comments_in_a_template(project):
    sql = """
        {# The whole model #}
        SELECT
          {#- The person who acted #}
          user_id,
          {# {{ old() }} AS old, #}
          kind,
          '{{ ds }}' AS day, -- Always {{ ds }}
          {% for size in ["small", "large"] %}
          1 AS {{ size }}_count, -- How many were {{ size }}
          {% endfor %}
          2 AS region -- Always {{ params.region }}
        FROM shop.raw
    """
    sales(project, sql, "  - name: kind\n")
    project.cli("draft", "dags", "--from-comments")
    assert {name: text for name, text in columns(project, "sales").items() if text} == {
        "user_id": "The person who acted",
        "small_count": "How many were small",
        "large_count": "How many were large",
    }


def test_a_jinja_comment_inside_a_sql_comment_hides_no_other(project):
    sales(project, "/* a {# b #} isn't */\nCREATE TABLE shop.sales AS SELECT 1 AS id -- The key", "  - name: id\n")
    project.cli("draft", "dags", "--from-comments")
    assert columns(project, "sales") == {"id": "The key"}


def test_it_says_when_the_comments_could_not_be_read(project, gms, bigquery):
    bigquery.add("shop.sales", {"id": "INTEGER"})
    sales(project, "SELECT id -- The key\nFROM (", "  - name: id\n")
    assert project.cli("draft", "dags", "--from-comments").rules == ["not-imported"]


def test_pruning_prints_all_that_goes_with_an_entry(project, gms, bigquery):
    bigquery.add("shop.sales", {"id": "INTEGER", "old": "STRING"})
    kept = "  - name: id\n    # of id\n", "  # of unbuilt\n  - name: unbuilt\n"
    gone = "  # Ask finance\n  - name: old  # legacy\n    description: |\n      First [b]line\n      Second\n"
    gone += "    tags: [pii]\n    tests: [not_null]\n"
    file = sales(project, "SELECT 1 AS id, 2 AS unbuilt", gone.join(kept))
    before = file.read_text()
    assert project.cli("draft", file).json["files"] == []

    printed = project.text("draft", file, "--prune", "--dry-run").stdout
    assert file.read_text() == before and "1 column removed." in printed
    assert (
        "would remove `old` from dags/sql/dw1/sales.yml\n  description: First [b]line\n    Second\n"
        "  tags: [pii]\n  tests: [not_null]\n  # Ask finance\n  # legacy\n"
    ) in printed

    (removed,) = project.cli("draft", file, "--prune").json["removed"]
    assert removed["values"] == {"description": "First [b]line\nSecond\n", "tags": ["pii"], "tests": ["not_null"]}
    assert (removed["name"], removed["comments"]) == ("old", ["# Ask finance", "# legacy"])
    assert file.read_text() == HEAD + "".join(kept)
    assert project.cli("draft", file, "--prune").json["files"] == []


@pytest.mark.parametrize(
    "sql", ["SELECT * FROM shop.raw", "SELECT FROM (", "INSERT shop.sales (id) SELECT 1", "SELECT 1 AS id, 2", None]
)
def test_a_column_that_may_exist_stays(project, gms, bigquery, sql):
    bigquery.add("shop.sales", {"id": "INTEGER"})
    file = sales(project, sql, "  - name: id\n  - name: maybe\n")
    if not sql:
        file.write_text(file.read_text().replace("sales}", "sales, external: true}"))
    result = project.cli("draft", file, "--prune")
    assert result.json["files"] == [] and "`maybe`" in result.problem("not-pruned")["message"]


def test_nested_fields_and_excepted_columns(project):
    names = ("s", "s.a", "s.gone", "copied", "copied.maybe", "dropped", "dropped.field", "maybe")
    sql = "SELECT STRUCT(1 AS a) AS s, r.* EXCEPT (dropped) FROM shop.raw AS r"
    file = sales(project, sql, "".join(f"  - name: {name}\n" for name in names))
    removed = project.cli("draft", file, "--prune").json["removed"]
    assert [column["name"] for column in removed] == ["s.gone", "dropped", "dropped.field"]


def test_renames(project):
    entries = "  - {name: old, description: Text}\n  - {name: new, renamed_from: old}\n"
    entries += "  - {name: planned, renamed_from: current}\n  - {name: planned.field}\n"
    result = project.cli("draft", sales(project, "SELECT 1 AS new, 2 AS `current`", entries), "--prune")
    assert list(columns(project, "sales")) == ["new", "planned", "planned.field", "current"]
    assert result.rules.count("not-pruned") == 2


def test_an_entry_whose_anchor_is_used_stays(project):
    file = sales(project, "SELECT 1 AS id", "  - {name: old, description: &t Text}\n  - {name: id, description: *t}\n")
    result = project.cli("draft", file, "--prune")
    assert result.json["files"] == [] and result.problem("not-pruned")["level"] == "warning"


def test_the_only_entry_leaves_a_valid_sidecar(project):
    file = sales(project, "SELECT * EXCEPT (old) FROM shop.raw", "  - name: old\n")
    project.cli("draft", file, "--prune")
    assert file.read_text().endswith("columns: []\n") and project.cli("validate").rules == []
