"""A catch-up goes through the stages a batch at a time, and has the same result however it is split."""

import gc
import weakref

import pytest

from catalog_sync.pipeline import run
from project import TEMPLATE, urn
from standins.gms import is_write
from standins.http import Reply

NAMES = ("a", "b", "c", "d")


@pytest.fixture
def small_batches(monkeypatch):
    return lambda: monkeypatch.setattr("catalog_sync.pipeline.batches.CATCH_UP_BATCH", 1)


@pytest.fixture
def chain(project, bigquery):
    """Each table reads the next one, which a later batch ingests. The last sidecar is broken."""
    project.config(
        lineage=True, vocabulary={"tags": ["gold"]}, datasets=[{"dataset_id": "shop", "description": "Shop"}]
    )
    for name, source in zip(NAMES, [*NAMES[1:], None], strict=True):
        bigquery.add(f"shop.{name}", {"id": "INTEGER"})
        sql = f"SELECT id FROM shop.{source}" if source else "SELECT 1 AS id"
        project.model(f"shop.{name}", "Text", {"id": "Key", "unbuilt": "Later"}, sql=sql, tags=["gold"])
    project.write("dags/sql/dw1/z.yml", "version: 1\ntable: {name: z, dataset_id: shop, colour: red}")
    project.commit()


def result_of(report):
    problems = sorted((problem["rule"], problem["subject"], problem["message"]) for problem in report["problems"])
    tables = [(table["name"], table["outcome"], table["changes"]) for table in report["tables"]]
    return problems, tables, report["stages"], report["scopes"], sorted(map(str, report["other_changes"]))


def test_the_size_of_the_batches_changes_no_result(project, ui, chain, small_batches):
    whole = project.cli("plan", "--catch-up").json
    recipe, targets = project.saved("recipe.yml"), project.saved("targets.json")
    small_batches()
    assert result_of(project.cli("plan", "--catch-up").json) == result_of(whole)
    assert (project.saved("recipe.yml"), project.saved("targets.json")) == (recipe, targets)
    assert len(project.cli("run", "--catch-up").changes("column-lineage")) == 3
    assert project.cli("run", "--catch-up").changes() == []


@pytest.mark.parametrize(("limit", "outcome"), [(3, "held"), (4, "changed")])
def test_max_clears_counts_every_batch(project, gms, bigquery, small_batches, limit, outcome):
    project.config(max_clears=limit)
    for text in ("Text", ""):
        for name in NAMES:
            bigquery.add(f"shop.{name}", {"id": "INTEGER"})
            project.model(f"shop.{name}", text)
        project.commit()
        result = project.cli("run", "--catch-up", expect=int(text == "" and outcome == "held"))
        small_batches()
    assert result.outcomes == dict.fromkeys(NAMES, outcome)


def test_a_batchs_sidecars_are_freed_once_it_is_published(project, gms, bigquery, small_batches, monkeypatch):
    for name in NAMES:
        bigquery.add(f"shop.{name}", {"id": "INTEGER"})
        project.model(f"shop.{name}", "Text", {"id": "Key"})
    project.commit()
    tables, alive, render = [], [], run.render

    def watch(batch, *arguments):
        gc.collect()
        alive.append(sum(table() is not None for table in tables))
        tables.extend(weakref.ref(task.table) for task in batch.tasks)
        return render(batch, *arguments)

    small_batches()
    monkeypatch.setattr(run, "render", watch)
    project.cli("run", "--catch-up")
    assert len(alive) == 4 and max(alive) <= 1  # the batch before is still at hand


def test_publish_cannot_succeed_after_a_run_that_stopped_before_it_had_ingested_every_batch(
    project, gms, chain, small_batches, monkeypatch
):
    small_batches()
    gms.faults.append(lambda request: Reply(401, "") if is_write(request) and b"shop.b" in request.body else None)
    assert project.cli("run", "--catch-up", expect=3).rules.count("catalog-denied") == 1
    gms.faults.clear()
    assert project.cli("publish", expect=3).outcomes["c"] == "unfinished"
    project.cli("ingest")
    project.cli("publish")
    assert gms.description(urn("shop.c")) == "Text"


def test_tables_that_differ_only_in_case_are_refused_together(project, gms, bigquery, small_batches):
    for name, file in (("Sales", "a"), ("other", "b"), ("SALES", "c")):
        bigquery.add(f"shop.{name}", {"id": "INTEGER"})
        project.model(f"shop.{name}", at=f"dw1/{file}", sql=None, external=True)
    project.commit()
    small_batches()
    assert project.cli("run", "--catch-up", expect=1).rules == ["twin-table"] * 2
    assert gms.datasets() == {urn("shop.other")}


def test_a_warehouse_that_is_read_by_whole_datasets_is_asked_once(project, gms, bigquery, chain, small_batches):
    project.config(schemas_from="queries")
    project.cli("plan", "--catch-up")
    jobs = len(bigquery.jobs)
    small_batches()
    project.cli("plan", "--catch-up")
    assert len(bigquery.jobs) == 2 * jobs > 0


def test_a_stage_that_another_stages_failure_stopped_is_no_success_later(project, gms, bigquery, orders, monkeypatch):
    project.write("late.yml", (project.root / TEMPLATE).read_text().replace("my-project", '"${LATE_PROJECT}"'))
    project.config(directories=["dw1", {"path": "dw2", "recipe": "late.yml"}])
    project.model("shop.late", "Text", at="dw2/late")
    project.commit()
    project.model("shop.orders", "New")
    assert project.cli("run", "--base", "HEAD", "--catch-up", expect=2).json["stages"]["publish"] == "failed"
    monkeypatch.setenv("LATE_PROJECT", "my-project")
    assert project.cli("recipe", expect=1).rules == ["stage-order"] * 2
    bigquery.add("shop.late", {"id": "INTEGER"})
    project.cli("ingest")
    project.cli("publish")
    assert gms.description(urn("shop.late")) == "Text"
