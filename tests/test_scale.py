"""What large projects cost, in counts. The benchmark has the times."""

import gc
import shutil
import sys
import weakref
from itertools import count

import pytest

from bench import tables
from catalog_sync.project.shared_text import blocks_in
from catalog_sync.warehouses.imports import OWNS_PROCESS, import_large
from daily_run import datahub_ingest
from project import TEMPLATE, tags, urn
from standins.bigquery import table_name


def test_requests_grow_by_the_hundred_tables(project, gms, bigquery):
    gms.checks_models = False
    gms.put("urn:li:corpGroup:analytics", "corpGroupInfo", {})
    gms.put("urn:li:tag:certified", "tagProperties", {})
    keys = {"owners": ["analytics"], "tags": ["certified"], "external": True, "sql": None}
    for number in range(300):
        bigquery.add(f"d{number % 2}.t{number}", {"id": "INTEGER"})
        project.model(f"d{number % 2}.t{number}", "Text", {"id": "Key"}, **keys)
    project.commit()

    def cost(*selector):
        for log in (gms.requests, gms.written, bigquery.jobs, bigquery.calls):
            log.clear()
        project.cli("run", *selector)
        return len(gms.requests), len(gms.written), len(bigquery.jobs), bigquery.requests

    assert cost() == (42, 3317, 0, 302)
    assert cost("--catch-up") == (9, 0, 0, 0)
    project.model("d0.t0", "New", {"id": "Key"}, **keys)
    assert cost("--base", "HEAD") == (6, 2, 0, 0)


@pytest.mark.parametrize("schemas_from", ["api", "queries"])
def test_the_ways_of_saving_memory_change_no_result(project, gms, bigquery, monkeypatch, schemas_from):
    project.config(schemas_from=schemas_from)
    for number in range(5):
        bigquery.add(f"d{number % 3}.t{number}", {"id": "INTEGER", "box": {"size": "INTEGER"}})
        project.model(f"d{number % 3}.t{number}", columns={"id": {"tests": ["unique"]}, "box.size": "Size", "no": "No"})
    usual = project.cli("plan").json
    monkeypatch.setattr("catalog_sync.pipeline.ingest.SHARE", 1)
    monkeypatch.setattr("catalog_sync.pipeline.validate.sidecars.MOST_UNPACKED", 1)
    monkeypatch.setattr("catalog_sync.warehouses.bigquery.client._KEPT_ANSWERS", 1)
    monkeypatch.setattr("catalog_sync.workspace.spill.BYTES_IN_MEMORY", 1)
    assert project.cli("plan").json["tables"] == usual["tables"]
    bigquery.jobs.clear()
    frugal = project.cli("run").json
    assert frugal["tables"] == usual["tables"] and len(frugal["problems"]) == len(usual["problems"]) == 5
    assert sum("SCHEMATA" in job for job in bigquery.jobs) == (3 if schemas_from == "queries" else 0)


def test_nested_comments_land_where_datahubs_own_search_puts_them(project, gms, bigquery):
    generated = tables.generate(8, chain=1)
    for table in generated:
        bigquery.tables[table_name(f"d.{table['table']}")] = {"type": "TABLE", "schema": {"fields": table["fields"]}}
        project.model(f"d.{table['table']}")
    project.cli("run")
    ours = {dataset: gms.fields(dataset) for dataset in gms.datasets()}
    assert (
        sum("." in name and "description" in field for fields in ours.values() for name, field in fields.items()) > 20
    )
    project.template(table_pattern={"allow": [".*"]}, max_threads_dataset_parallelism=1)
    gms.written.clear()
    datahub_ingest(TEMPLATE).raise_from_status()
    assert (urn(f"d.{generated[0]['table']}"), "schemaMetadata") in gms.written
    assert {dataset: gms.fields(dataset) for dataset in gms.datasets()} == ours


@pytest.mark.parametrize(
    "block",
    [
        "table:\n  dataset_id: shop\n  name: orders\n",
        "table:\n  description: |\n    name: other\n\n  dataset_id: shop\n  name: orders\n",
        'table:\n  description: "a\n  name: other\n  b"\n  dataset_id: shop\n  name: orders',
        "table:\n    dataset_id: shop\n    name: orders_20240101\n",
        'table: {dataset_id: shop, name: "\\x6frders"}\n',
        "x-base: &base\n  name: orders\ntable:\n  <<: *base\n  dataset_id: shop\n",
    ],
)
def test_a_second_sidecar_is_found_however_it_gives_the_name(project, block):
    project.write("dags/sql/dw1/second.yml", f"version: 1\n{block}")
    assert project.cli("validate", project.model("shop.orders"), expect=1).rules == ["duplicate-table"]


def test_a_catch_up_retires_a_test_that_the_base_never_had(project, gms, orders):
    project.cli("run", project.model("shop.orders", columns={"id": {"tests": ["unique"]}}), "--base", "HEAD")
    project.cli("run", project.model("shop.orders", "Text"), "--base", "HEAD", "--catch-up")
    assert [aspect for (urn, name), aspect in gms.aspects.items() if "assertion" in urn and name == "status"] == [
        {"removed": True}
    ]


def listed_directories(project, size):
    project.config(directories=[f"d{number}" for number in range(size * 5)])
    for number in range(size * 5):
        (project.root / f"dags/sql/d{number}").mkdir(exist_ok=True)


def unknown_blocks(project, size):
    project.write("dags/sql/a.md", "".join(f"{{% docs block_{n} %}}Text{{% enddocs %}}" for n in range(size)))
    project.model("shop.a", columns={f"c{n}": f"{{{{ doc('blocks_{n}') }}}}" for n in range(size)})


def upstreams_without_sidecars(project, size):
    project.config(defaults={"dataset_id": "shop"})
    for number in range(size):
        project.write(f"dags/sql/dw1/up{number}.sql", "SELECT 1 AS id")
        project.model(f"shop.t{number}", columns={"id": "Key"}, sql=f"SELECT * FROM shop.up{number}")


def namesakes(project, size):
    for number in range(size):
        project.model(f"tenant{number}.orders", at=f"dw1/t{number}")


def lines_run(project, *command):
    """Count the lines of Python that run, in the tool and in its search for similar names."""
    counter = count()

    def step(frame, event, argument):
        next(counter)
        return step

    def trace(frame, event, argument):
        next(counter)
        file = frame.f_code.co_filename
        return step if "catalog_sync" in file or "difflib" in file else None

    earlier = sys.gettrace()
    sys.settrace(trace)
    try:
        result = project.text(*command, "--format", "json")
    finally:
        sys.settrace(earlier)
    assert result.code in (0, 1), "a wrong configuration would stop it before the work"
    return next(counter)


@pytest.mark.parametrize("write", [listed_directories, unknown_blocks, upstreams_without_sidecars, namesakes])
def test_the_work_of_validate_grows_in_proportion(project, write, cache_folder):
    def steps(size):
        shutil.rmtree(cache_folder, ignore_errors=True)
        write(project, size)
        return lines_run(project, "validate")

    write(project, 1)
    project.text("validate")  # which imports what it needs
    small, medium, large = map(steps, (25, 50, 100))
    assert small < medium < large
    assert (large - medium) - 2 * (medium - small) < 1000, "one step for each pair of things would make this 3,750"


@pytest.mark.parametrize("command", [("plan", "--base", "HEAD"), ("import", "datahub")], ids=["plan", "import"])
def test_the_work_on_a_wide_table_grows_in_proportion(project, gms, orders, command):
    """Each column has a description that drifted, and a tag that the change takes off its list."""
    gms.put("urn:li:tag:a", "tagProperties", {"name": "a"})
    schema = gms.get(orders, "schemaMetadata")

    def steps(size):
        names = [f"c{size}_{number}" for number in range(size)]
        gms.put(orders, "schemaMetadata", {**schema, "fields": [{"fieldPath": name} for name in names]})
        edits = [{"fieldPath": name, "description": "UI", "globalTags": tags("a")} for name in names]
        gms.put(orders, "editableSchemaMetadata", {"editableSchemaFieldInfo": edits})
        project.model("shop.orders", columns={name: {"description": "Git", "tags": ["a"]} for name in names})
        project.git("add", "--all")
        project.git("commit", "--amend", "--no-edit")
        project.model("shop.orders", columns={name: {"description": "Git", "tags": []} for name in names})
        return lines_run(project, *command)

    _, small, medium, large = map(steps, (1, 25, 50, 100))  # the first imports what it needs
    assert small < medium < large
    assert (large - medium) - 2 * (medium - small) < 1000, "one step for each pair of columns would make this 3,750"


def test_a_file_of_blocks_is_read_once_for_its_line_numbers(monkeypatch):
    scanned = []

    class Counted(str):
        def replace(self, *arguments):
            return self

        def count(self, part, start, end):
            scanned.append(end - start)
            return super().count(part, start, end)

    text = "{% docs a %}\nText\n{% enddocs %}\n" * 100
    monkeypatch.setattr("catalog_sync.project.shared_text.decode", lambda *arguments: Counted(text))
    assert [block.location.line for _, block in blocks_in("a.md", b"")] == list(range(1, 300, 3))
    assert 0 < sum(scanned) <= len(text)


def test_garbage_is_not_frozen_with_a_large_library():
    class Tree:
        pass

    tree = Tree()
    tree.parent, dead = tree, weakref.ref(tree)
    del tree
    OWNS_PROCESS.set()
    import_large.__wrapped__("json")
    gc.collect()
    assert dead() is None
