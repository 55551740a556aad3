"""`init`, `doctor`, `draft` and `import catalog` in a Dataform project."""

import subprocess

import pytest
import yaml

from project import TEMPLATE, urn

FILES = {
    "workflow_settings.yaml": "defaultProject: acme-dw\ndefaultDataset: shop\ndefaultLocation: US\n",
    "definitions/orders.sqlx": 'config {type: "table", description: "Orders."}\nSELECT 1 AS id FROM ${ref("hits")}',
    "definitions/more.js": 'declare({name: "hits"});\nfor (const n of ["a", "b"]) publish(n).query("SELECT 1 AS id");',
}


@pytest.mark.slow
def test_from_init_to_sidecars(project, dataform, gms, bigquery):
    for path in ("datasets.yml", TEMPLATE):
        (project.root / path).unlink()
    for path, text in FILES.items():
        project.write(f"etl/{path}", text)
    project.write(".gitignore", "node_modules\n.catalog-sync\n")
    dataform.install(project.root / "etl")
    for name in ("orders", "hits", "a", "b"):
        bigquery.add(f"acme-dw.shop.{name}", {"id": "INTEGER"})

    assert "Dataform builds 3 tables and reads 1 more" in project.text("init").stdout
    config = (project.root / "datasets.yml").read_text()
    assert yaml.safe_load(config) == {"root": "etl/definitions", "directories": ["."], "inherit": True}
    (finding,) = [each for each in project.cli("doctor").json["findings"] if each["subject"] == "Dataform"]
    assert finding["status"] == "ok" and "acme-dw" in finding["message"]

    project.write("graph.json", subprocess.check_output(["dataform", "compile", "etl", "--json"]))
    project.write("datasets.yml", f"{config}manifest: graph.json\n")
    project.commit()
    project.cli("run")
    gms.put(urn("acme-dw.shop.orders"), "editableDatasetProperties", {"description": "All orders."})
    for command in (["--edits"], []):
        result = project.cli("import", "catalog", *command)
        assert "etl/definitions/orders.sqlx:1" in result.problem("not-imported")["message"]
        assert result.json["files"] == []

    paths = [file["path"] for file in project.cli("draft", "etl").json["files"]]
    assert {path: yaml.safe_load((project.root / path).read_text())["table"] for path in paths} == {
        "etl/definitions/orders.yml": {"dataset_id": "shop", "name": "orders"},
        "etl/definitions/more/a.yml": {"dataset_id": "shop", "name": "a", "external": True},
        "etl/definitions/more/b.yml": {"dataset_id": "shop", "name": "b", "external": True},
        "etl/definitions/sources/hits.yml": {"dataset_id": "shop", "name": "hits", "external": True},
    }
    assert len(project.cli("validate").json["tables"]) == 4 and project.cli("draft", "etl").json["files"] == []
