"""`draft`."""

import yaml


def columns(project, name):
    sidecar = yaml.safe_load((project.root / f"dags/sql/dw1/{name}.yml").read_text())
    return {column["name"]: column.get("description") for column in sidecar["columns"]}


def test_a_new_sidecar_has_the_warehouses_columns_comments_and_layout(project, gms, bigquery):
    layout = {"timePartitioning": {"field": "day"}, "clustering": {"fields": ["day", "id"]}}
    bigquery.add(
        "shop.sales",
        {"day": "DATE: The day", "id": "INTEGER", "Items": [{"SKU": "STRING"}]},
        description="Sales",
        **layout,
    )
    project.cli("draft", project.write("dags/sql/dw1/sales.sql", "SELECT 1"), "--dataset", "shop")
    assert (project.root / "dags/sql/dw1/sales.yml").read_text() == (
        "version: 1\ntable:\n  dataset_id: shop\n  name: sales\n  description: Sales\ncolumns:\n"
        "  - name: day  # partition and clustering column\n    description: The day\n"
        "  - name: id  # clustering column\n  - name: Items\n  - name: Items.SKU\n"
    )
    assert project.cli("draft", "dags").json["files"] == []


def test_completing_only_adds_and_never_covers_an_edit_in_the_catalog(project, gms, orders):
    gms.put(orders, "editableDatasetProperties", {"description": "Theirs"})
    text = "version: 1\r\ntable: {dataset_id: shop, name: orders}\r\n\r\n"
    text += 'columns:\r\n- name: EMAIL # mine\r\n  description: ""\r\n'
    file = project.root / project.write("dags/sql/dw1/orders.yml", text.encode())
    file.chmod(0o640)
    assert "+- name: id" in project.text("draft", file, "--dry-run").stdout and file.read_bytes() == text.encode()
    assert project.cli("draft", file).rules == ["value-kept"]
    added = "".join(f"- name: {name}\r\n" for name in ("id", "note", "billing", "billing.city", "billing.zip"))
    assert (file.read_bytes(), file.stat().st_mode & 0o777) == ((text + added).encode(), 0o640)


def test_an_unbuilt_model_is_drafted_from_its_sql_and_inherits_unchanged_columns(project, orders):
    project.write("dags/sql/shared.md", "{% docs id %}The key{% enddocs %}")
    project.model("shop.orders", columns={"id": '{{ doc("id") }}', "email": "Address", "billing.city": "City"})
    project.write("dags/sql/dw1/middle.sql", "CREATE VIEW shop.middle AS SELECT * FROM shop.orders")
    sql = """CREATE TABLE shop.next PARTITION BY DATE(placed) AS
        SELECT id AS order_id, LOWER(email) AS email, STRUCT(billing.city) AS place, CURRENT_TIMESTAMP() AS placed
        FROM shop.middle"""
    assert project.cli("draft", project.write("dags/sql/dw1/next.sql", sql)).rules == ["drafted-from-sql"]
    inherited = {"order_id": '{{ doc("id") }}', "place.city": "City"}
    assert columns(project, "next") == dict.fromkeys(("email", "place", "placed")) | inherited
    assert "placed  # partition column" in (project.root / "dags/sql/dw1/next.yml").read_text()


def test_without_credentials_it_says_so_and_uses_the_sql(project):
    result = project.cli("draft", project.write("dags/sql/dw1/new.sql", "SELECT 1 AS a"), "--dataset", "shop")
    assert (result.rules, columns(project, "new")) == (["credentials", "unset-variable"], {"a": None})


def test_a_denied_table_or_unreadable_sql_writes_nothing(project, bigquery, orders):
    bigquery.denied.add(("shop", "get"))
    project.write("dags/sql/dw1/odd.sql", "SELECT FROM (")
    result = project.cli("draft", "dags", expect=3)
    assert result.json["files"] == [] and {"warehouse-refused", "not-edited"} <= set(result.rules)


def test_the_table_is_the_one_that_an_included_file_writes(project):
    project.write("dags/parts/load.sql", "CREATE TABLE shop.totals AS SELECT 1 AS id")
    project.cli("draft", project.write("dags/sql/dw1/load.sql", "{% include 'parts/load.sql' %}"))
    assert [table["name"] for table in project.cli("validate").json["tables"]] == ["my-project.shop.totals"]


def test_a_file_that_only_defines_functions_needs_no_sidecar(project, gms):
    project.config(directories=["dw1"], rules={"sidecar-required": "error"})
    project.write("dags/sql/dw1/udfs.sql", "CREATE OR REPLACE FUNCTION shop.twice(n INT64) AS (n * 2)")
    project.write("dags/sql/dw1/both.sql", "CREATE TEMP FUNCTION twice(n INT64) AS (n * 2); SELECT twice(1) AS id")
    result = project.cli("draft", "dags")
    assert [file["path"] for file in result.json["files"]] == ["dags/sql/dw1/both.yml"]
    assert result.problem("not-edited")["level"] == "notice"
    assert project.cli("validate").rules == [] and project.cli("coverage").json["total"]["models"] == 1


def test_a_dataset_that_is_only_a_folders_name_is_pointed_out(project):
    for name in "ab":
        project.write(f"dags/sql/dw1/sqls/{name}.sql", "SELECT 1 AS id")
    assert "2 models were put in the dataset `sqls`" in project.text("draft", "dags", "--dry-run").stdout
    assert "were put in" not in project.text("draft", "dags", "--dataset", "shop").stdout


def test_models_with_unknown_columns_are_counted(project):
    for name in "ab":
        project.write(f"dags/sql/dw1/{name}.sql", "SELECT * FROM shop.raw")
    assert "2 models do not name all of their columns" in project.text("draft", "dags").stdout
