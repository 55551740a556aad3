"""What `init` works out about a repository."""

import re
import shutil
import subprocess
import sys

import pytest
import yaml

from project import TEMPLATE


@pytest.fixture
def start(project):
    """Run `init` on these files, and return datasets.yml. `validate` must pass straight afterwards."""
    (project.root / "datasets.yml").unlink()
    for folder in ("templates", "dags"):
        shutil.rmtree(project.root / folder)

    def start(files, *options):
        for path, text in files.items():
            project.write(path, text)
        start.output = project.text("init", *options).stdout
        assert not {"unmatched-pattern", "duplicate-table"} & set(project.cli("validate").rules)
        return yaml.safe_load((project.root / "datasets.yml").read_text())

    return start


def drafted(project):
    project.cli("draft", ".")
    return sorted(table["name"] for table in project.cli("validate").json["tables"])


@pytest.mark.parametrize(
    ("path", "layout", "own_project"),
    [
        ("sql/acme-dw/D/T/query.sql", "{project}/{dataset}/{table}/query.sql", "acme-dw"),
        ("etl/sql/D/T/view.sql", "{dataset}/{table}/view.sql", "my-project"),
        ("D/T/T.sql", "{dataset}/{table}/{table}.sql", "my-project"),
        ("sql/acme-dw/D/T.sql", "{project}/{dataset}/{table}.sql", "acme-dw"),
        ("bigquery/D/T.sql", "{dataset}/{table}.sql", "my-project"),
        ("bigquery/D/views/T.sql", "{dataset}/*/{table}.sql", "my-project"),
        ("sql/D.T.sql", "{dataset}.{table}.sql", "my-project"),
        ("sql/acme-dw.D.T.sql", "{project}.{dataset}.{table}.sql", "acme-dw"),
    ],
)
def test_the_usual_layouts_are_recognised(project, start, path, layout, own_project):
    models = {"shop.orders": "SELECT 1 AS id", "marts.totals": "SELECT id FROM shop.orders"}
    files = {path.replace("D", name.split(".")[0]).replace("T", name.split(".")[1]): models[name] for name in models}
    assert start(files)["layout"] == [layout] and "2 of 2 models" in start.output
    assert drafted(project) == [f"{own_project}.marts.totals", f"{own_project}.shop.orders"]


def test_other_files_around_a_layout_are_left_alone_and_every_project_is_in_the_template(project, start):
    files = {f"sql/{name}/shop/t/query.sql": "SELECT 1 AS id" for name in ("acme-a", "acme-b")}
    files |= {"sql/acme-a/shop/t/metadata.yaml": "owners: [a]", "sql/acme-a/shop/t/checks.sql": "ASSERT ("}
    assert start(files | {"scripts/backfill.sql": "DELETE"})["directories"] == [{"path": "acme-a"}, {"path": "acme-b"}]
    assert yaml.safe_load((project.root / TEMPLATE).read_text())["source"]["config"]["project_ids"] == [
        "acme-a",
        "acme-b",
    ]
    assert "sql/*/*/*/query.{yml,yaml}" in (project.root / ".vscode/settings.json").read_text()
    assert drafted(project) == ["acme-a.shop.t", "acme-b.shop.t"]


@pytest.mark.parametrize(("style", "spelt"), [("format", "{%s}"), ("dollar", "${%s}"), (None, "{{ %s }}")])
def test_placeholders_are_recognised_and_the_missing_values_listed(project, start, style, spelt):
    query = rf"SELECT id FROM `{spelt % 'project_id'}.{spelt % 'raw'}.a` WHERE REGEXP_CONTAINS(x, r'\d{{4}}\p{{L}}')"
    config = start({"sql/dw/a.sql": query, "sql/dw/b.sql": "SELECT 1"}, "--project", "acme")
    assert (config["sql"].get("placeholders"), config["sql"]["values"]) == (style, {"project_id": "acme"})
    assert "`sql.values.raw`" in start.output and "1 of 2 models" in start.output
    file = project.root / "datasets.yml"
    file.write_text(re.sub(r'# raw: ""', "raw: landing", file.read_text()))
    assert project.cli("validate").rules == []


def test_what_is_no_model_or_sidecar_is_excluded(project, start):
    files = {
        "sql/dw/a.sql": "{% include './parts/a.sql' %}",
        "sql/dw/parts/a.sql": "SELECT 1 AS id",
        "sql/dw/tests/check.sql": "SELECT (",
        "sql/dw/a.yml": "operator: BigQueryOperator",
        "sql/dw/load [1].yaml": "table: a",
        "sql/dw/notes.yaml": "a: b",
    }
    assert start(files)["exclude"] == ["tests/", "/parts/", "/a.yml", r"/load \[1\].yaml"]
    assert not (project.root / ".vscode/settings.json").exists()
    assert drafted(project) == ["my-project.dw.a"] and (project.root / "sql/dw/a.yaml").exists()


def test_each_missing_value_says_how_many_models_need_it(project, start):
    files = {f"sql/dw/{name}.sql": "SELECT id FROM {{ params.raw }}.a" for name in "ab"}
    start(files | {"sql/dw/helper.sql": "SELECT id FROM {{ raw }}.a"})
    text = (project.root / "datasets.yml").read_text()
    assert '# raw: ""  # 2 models\n' in text and '# raw: ""  # only sql/dw/helper.sql\n' in text


def test_the_style_of_most_models_is_the_files_own(start):
    files = {f"sql/main/{name}.sql": "SELECT '{{ ds }}' AS day" for name in "abc"}
    config = start(files | {f"sql/{name}/{name}_days.sql": "SELECT '{day}' AS day" for name in ("one", "two")})
    assert "sql" not in config
    assert [directory["path"] for directory in config["directories"] if "sql" in directory] == ["one", "two"]


def test_the_sql_parsers_own_warnings_are_not_printed(tmp_path):
    (tmp_path / "sql").mkdir()
    (tmp_path / "sql/setup.sql").write_text("CREATE EXTENSION IF NOT EXISTS tablefunc;\nSELECT 1 AS id")
    # In this process, pytest would catch the log.
    command = [sys.executable, "-m", "catalog_sync", "init", "--project", "my-project"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")
