"""With `--base` and `--catch-up`, the change is published before the other sidecars are parsed."""

import json

import pytest

from catalog_sync.project.sidecars import reading as sidecar
from catalog_sync.workspace.folder import Workspace
from project import urn
from standins.gms import is_write
from standins.http import Reply

PUSH = ("--base", "HEAD", "--catch-up")
STAGES = ("validate", "recipe", "ingest", "publish")


@pytest.fixture
def others(project, bigquery, orders):
    """Two tables that the catalog lacks, and that only a catch-up reaches."""
    for name in ("a", "z"):
        bigquery.add(f"other.{name}", {"id": "INTEGER"})
        project.model(f"other.{name}", "Text", {"id": "Key"})
    project.commit()


def saved_report(project):
    return json.loads((project.root / ".catalog-sync/report.json").read_text())


def test_the_change_is_written_before_other_sidecars_are_parsed(project, gms, orders, others, monkeypatch):
    parsed, at_writes, read_yaml = set(), [], sidecar.read_yaml
    monkeypatch.setattr(
        sidecar, "read_yaml", lambda path, *rest, **more: parsed.add(path) or read_yaml(path, *rest, **more)
    )
    gms.faults.append(lambda request: at_writes.append(set(parsed)) if is_write(request) else None)
    path = project.model("shop.orders", "New")
    journals = set(project.root.glob(".catalog-sync/runs/*"))

    plan, run = (project.cli(verb, *PUSH) for verb in ("plan", "run"))
    assert len(parsed) == 3 and plan.json["tables"] == run.json["tables"]
    assert list(run.outcomes.items()) == [("a", "changed"), ("orders", "changed"), ("z", "changed")]
    assert list(run.json["stages"].items()) == [(name, "done") for name in STAGES]
    assert len(set(project.root.glob(".catalog-sync/runs/*")) - journals) == 1
    assert len(project.saved("targets.json")) == 3

    project.commit()
    project.model("shop.orders", "Newer")
    parsed.clear()
    at_writes.clear()
    project.cli("run", *PUSH)
    assert (at_writes, len(parsed)) == ([{path}], 3)


def test_the_saved_report_claims_no_stage_that_catch_up_has_yet_to_finish(project, gms, orders, others, monkeypatch):
    seen, read_yaml = [], sidecar.read_yaml

    def look(path, *rest, **more):
        seen.extend([saved_report(project)] if path.endswith("/a.yml") else [])
        return read_yaml(path, *rest, **more)

    monkeypatch.setattr(sidecar, "read_yaml", look)
    project.model("shop.orders", "New")
    project.cli("run", *PUSH)
    assert (seen[0]["exit_code"], seen[0]["stages"]) == (None, dict.fromkeys(STAGES, "running"))
    assert [table["outcome"] for table in seen[0]["tables"]] == ["changed"]


@pytest.mark.parametrize("moment", ["while the change is written", "while the others are parsed"])
def test_ctrl_c_ends_the_whole_run(project, gms, orders, others, monkeypatch, moment):
    read_yaml = sidecar.read_yaml

    def stop(*arguments, **more):
        if moment.endswith("written") or arguments[0].endswith("/a.yml"):
            raise KeyboardInterrupt
        return read_yaml(*arguments, **more)

    writing = "catalog_sync.datahub.gms.Gms.write"
    monkeypatch.setattr(
        writing if moment.endswith("written") else "catalog_sync.project.sidecars.reading.read_yaml", stop
    )
    codes, save = [], Workspace.save_report
    monkeypatch.setattr(
        Workspace, "save_report", lambda own, report: codes.append(report.exit_code) or save(own, report)
    )
    project.model("shop.orders", "New")
    result = project.cli("run", *PUSH, expect=130)
    assert set(codes) == {None, 130}
    assert (result.rules, result.json["stages"]) == (["interrupted"], dict.fromkeys(STAGES, "failed"))
    assert result.outcomes == {"orders": "changed" if moment.endswith("parsed") else "unfinished"}


def test_an_outage_is_reported_once_and_the_stages_can_go_on(project, gms, orders, others):
    project.model("shop.orders", "New")
    gms.faults.append(lambda request: Reply(401, "") if is_write(request) else None)
    result = project.cli("run", *PUSH, expect=3)
    assert (result.rules, set(result.outcomes.values())) == (["catalog-denied"], {"unfinished"})
    gms.faults.clear()
    project.cli("ingest")
    assert project.cli("publish").outcomes == dict.fromkeys(("a", "orders", "z"), "changed")


def test_a_duplicate_among_the_others_stops_the_change(project, gms, orders, others):
    project.model("shop.orders", "Other", at="dw1/twin")
    project.commit()
    project.model("shop.orders", "New")
    result = project.cli("run", *PUSH, expect=1)
    assert (result.json["stages"], gms.written) == ({"validate": "failed"}, [])
    assert result.outcomes.keys() == {"a", "orders", "twin", "z"}


@pytest.mark.parametrize("removal", ["clear", "withdraw"])
@pytest.mark.parametrize("limit", [1, 2])
def test_max_clears_counts_the_change_together_with_the_catch_up(project, gms, orders, others, removal, limit):
    project.config(max_clears=limit, on_removed="withdraw" if removal == "withdraw" else "keep")
    gone = [""] * (removal == "clear")
    project.model("shop.orders", "Text")
    project.commit()
    project.cli("run")
    project.model("other.a", *gone, columns={"id": "Key"})
    project.commit()
    project.model("shop.orders", *gone)
    project.model("other.z", "New", {"id": "Key"})
    gms.written.clear()
    result = project.cli("run", *PUSH, expect=int(limit == 1))
    outcome = "held" if limit == 1 else "changed"
    assert result.outcomes == {"a": outcome, "orders": outcome, "z": "changed"}
    assert gms.written[0][0] == urn("other.z")


@pytest.mark.parametrize(
    "reference",
    [
        {"sql": "SELECT id FROM other.a"},
        {"upstream": ["other.a"]},
        {"deprecated": {"replacement": "other.a"}},
        {"renamed_from": "other.a"},
    ],
    ids=["sql", "upstream", "replacement", "rename"],
)
def test_a_table_waits_for_one_that_it_refers_to_and_that_catch_up_will_ingest(project, gms, others, reference):
    project.config(lineage=True)
    project.commit()
    project.model("shop.orders", "New", **reference)
    assert project.cli("run", *PUSH).rules == []
    assert project.cli("run", *PUSH).changes() == []


@pytest.mark.parametrize(
    "block",
    [
        "    # A comment\n  dataset_id: shop\n  name: orders\n  properties:\n    name: other\n",
        "    \n  dataset_id: shop\n  name: orders\n  description: |\n    name: other\n",
        "  {dataset_id: shop, name: orders, properties: {\n  name: other\n  }}\n",
    ],
    ids=["comment", "blank line", "flow"],
)
def test_a_duplicate_is_found_where_another_key_looks_like_its_name(project, gms, orders, block):
    project.write(project.model("shop.orders", at="dw1/twin"), f"version: 1\ntable:\n{block}".encode())
    project.commit()
    project.model("shop.orders", "New")
    assert "duplicate-table" in project.cli("run", *PUSH, expect=1).rules and gms.written == []


def test_catch_up_stores_no_twin_of_a_table_that_the_change_brought(project, gms, bigquery, orders):
    for name in ("shop.SALES", "shop.Sales"):
        bigquery.add(name, {"id": "INTEGER"})
    project.model("shop.SALES", at="dw1/twin")
    project.commit()
    project.model("shop.Sales")
    assert [project.cli(verb, *PUSH, expect=1).rules for verb in ("plan", "run")] == [["twin-table"]] * 2
    assert gms.datasets() == {orders, urn("shop.Sales")}


@pytest.mark.parametrize("on_removed", ["keep", "withdraw"])
def test_a_warehouse_that_cannot_be_opened_holds_no_text_back(project, gms, orders, others, tmp_path, on_removed):
    project.cli("run")
    project.config(persist_docs=True, on_removed=on_removed)
    project.model("other.a", "Caught up", {"id": "Key"})
    project.commit()
    project.model("shop.orders", "New", {"id": ""}, sql=None)
    (tmp_path / "account.json").unlink()
    assert set(project.cli("run", *PUSH, expect=2).rules) == {"credentials"}
    assert (gms.description(orders), gms.description(urn("other.a"))) == ("New", "Caught up")


def test_a_new_table_is_not_told_to_claim_an_old_one_that_a_waiting_table_claims(
    project, gms, bigquery, orders, others
):
    gms.put(orders, "editableDatasetProperties", {"description": "A steward's text"})
    project.git("rm", "dags/sql/dw1/orders.yml", "dags/sql/dw1/orders.sql")
    for name, more in (("sales", {"renamed_from": "orders", "upstream": ["other.a"]}), ("stock", {})):
        bigquery.add(f"shop.{name}", {"id": "INTEGER"})
        project.model(f"shop.{name}", columns={"id": f"Key of {name}. " * 20}, sql=None, external=True, **more)
    assert project.cli("run", *PUSH).rules == ["sidecar-removed"]
