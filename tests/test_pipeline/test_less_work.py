"""What a catch-up and `validate` leave undone, in counts, and that the shortcuts change no result."""

import subprocess
import threading
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from catalog_sync.catalog.converge import converge
from catalog_sync.datahub.connection import Connection
from catalog_sync.datahub.gms import Gms
from catalog_sync.lineage.model_sql import ModelSql
from catalog_sync.lineage.sql_files import render_file
from catalog_sync.model.change import Plan
from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.pipeline import recipe
from catalog_sync.pipeline.merging.lineage import Lineages
from catalog_sync.pipeline.merging.merge import Merge
from catalog_sync.pipeline.review import coverage
from catalog_sync.templates import bounded
from catalog_sync.templates.missing import Rendering
from catalog_sync.templates.moments import MOMENTS
from catalog_sync.templates.rendering import render_airflow
from project import urn
from standins.gms import TOKEN


def calls_of(monkeypatch, owner, name):
    calls, real = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given, **more: calls.append(given) or real(*given, **more))
    return calls


def like_orders(gms, orders, name):
    for aspect in ("schemaMetadata", "status"):
        gms.put(urn(name), aspect, gms.get(orders, aspect))


def test_git_is_not_started_for_each_table(project, gms, orders, monkeypatch):
    """Each table was published from a commit of its own, and then either drifted or fell behind."""

    def processes(numbers):
        for number in numbers:
            like_orders(gms, orders, f"shop.t{number}")
            path = project.model(f"shop.t{number}", "First", {"email": "First"})
            project.commit()
            project.cli("run", path, "--catch-up")
            gms.edit_column(urn(f"shop.t{number}"), "email", description="Theirs")
            project.model(f"shop.t{number}", "Second", {"email": "First"})
        project.commit()
        with monkeypatch.context() as patch:
            started = calls_of(patch, subprocess.Popen, "__init__")
            result = project.cli("plan", "--catch-up")
        assert result.rules.count("drift") == len(result.changes()) == numbers.stop
        return len(started)

    assert processes(range(2)) == processes(range(2, 5))


def test_catch_up_parses_no_sql_of_a_model_whose_lineage_is_off(project, gms, orders, monkeypatch):
    project.config(directories=["dw1", {"path": "dw2", "lineage": True}])
    like_orders(gms, orders, "shop.copy")
    project.model("shop.copy", sql="SELECT * FROM shop.orders", at="dw2/copy")
    project.commit()
    parsed = calls_of(monkeypatch, ModelSql, "_load")
    assert len(project.cli("run", "--catch-up").changes("column-lineage")) > 1
    assert [path for _, path in parsed] == ["dags/sql/dw2/copy.yml"]


def test_a_project_too_large_to_keep_its_analyses_repeats_none_more_than_once(project, monkeypatch):
    for number in range(12):
        sql = f"SELECT * FROM shop.t{number - 1:02}" if number else "SELECT 1 AS id"
        project.model(f"shop.t{number:02}", columns={"id": "Key", "no": "No"}, sql=sql)
        project.model(f"shop.u{number:02}", columns={"id": "Key"}, sql=f"SELECT * FROM shop.t{11 - number:02}")
    usual = project.cli("validate", expect=1).json["problems"]
    monkeypatch.setattr("catalog_sync.lineage.analyses._KEPT", 2)
    analysed = calls_of(monkeypatch, ModelSql, "script")
    assert project.cli("validate", "--no-cache", expect=1).json["problems"] == usual != []
    assert max(Counter(model.path for _, model in analysed).values()) <= 2


def test_a_run_renders_its_recipe_once(project, orders, monkeypatch):
    rendered = calls_of(monkeypatch, recipe, "dump_recipe")
    project.cli("run", "--catch-up")
    assert len(rendered) == 1


def test_the_next_group_is_read_while_this_one_is_planned(gms):
    urns, asked = [urn(f"shop.t{number}") for number in range(3)], threading.Event()
    gms.faults.append(lambda request: asked.set() if request.json[0]["urn"] == urns[1] else None)

    def plan(stored):
        assert asked.wait(10)
        return Plan()

    with closing(Connection({"server": gms.url, "token": TOKEN})) as connection:
        store = Gms(connection)
        store.group = 1
        assert [result.urn for result in converge(store, ["status"], dict.fromkeys(urns, plan))] == urns
    assert len(gms.requests) == 3


@pytest.mark.parametrize(
    ("text", "settings", "workers"),
    [
        ("SELECT '{{ ds }}', {{ds_nodash}}\n", {}, 0),
        ("SELECT '{{ ts }}', '{{ ts_nodash }}', '{{ ts_nodash_with_tz }}' }}\n\n", {"params": {"ds": "x"}}, 0),
        ("SELECT '{{ ds }}'\r\nFROM t\r\n", {}, 1),
        ("SELECT '{{ ds }}'", {"values": {"ds": "x"}}, 1),
        ("SELECT '{{ ds }}' {# {{ ds }} #}", {}, 1),
        ("SELECT {% raw %}'{{ ds }}'{% endraw %}", {}, 1),
        ("SELECT '{{ ds }}', {{ other }}", {}, 1),
    ],
)
def test_a_template_with_only_the_dates_of_its_run_needs_no_worker(tmp_path, monkeypatch, text, settings, workers):
    runs = calls_of(monkeypatch, bounded.TemplateRunner, "run")
    rendered = render_file(tmp_path, "a.sql", settings, "bigquery", MOMENTS, text=text)
    assert rendered == [Rendering(*result) for result in render_airflow(text, settings, list(MOMENTS), None)]
    assert len(runs) == workers


PIECES = [
    *("{{ ds }}", "{{ macros.ds_add(ds, -7) }}", "{{ params.a }}", "{{ params.absent }}", "{{ 'x' if flag else 'y' }}"),
    *("{{ params.items_.pop() }}", "{{ '\\x00' }}", "{{ '}}' }}", "{{- ds -}}", "{{ 1 / 0 }}", "{{ ) }}", "{# no #}"),
    *("{% if flag %}a{% endif %}", "{", "}", "'", "\n", "\r\n", " ", "\0", "SELECT"),
]


@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=6).map("".join))
def test_rendering_only_the_expressions_changes_no_result(text):
    def outcome(render):
        try:
            return render({"params": {"a": 1, "items_": list(range(99))}})
        except NotUnderstood as error:
            return str(error)

    if bounded.has_jinja(text):
        whole = outcome(lambda settings: render_airflow(text, settings, list(MOMENTS), None))
        assert outcome(lambda settings: render_file(Path(), "a.sql", settings, "bigquery", MOMENTS, text=text)) == whole


def test_models_with_the_same_expressions_are_rendered_once(project, monkeypatch):
    for name in "abc":
        project.model(f"shop.{name}", columns={name: "Day"}, sql=f"SELECT '{{{{ macros.ds_add(ds, 1) }}}}' AS {name}")
    runs = calls_of(monkeypatch, bounded.TemplateRunner, "run")
    assert project.cli("validate").rules == [] and len(runs) == 1


def test_a_catch_up_in_batches_parses_each_query_once(project, gms, orders, monkeypatch):
    project.config(lineage=True)
    for number in range(7):
        like_orders(gms, orders, f"shop.t{number}")
        project.model(f"shop.t{number}", sql="SELECT id FROM raw.orders")
    project.commit()
    project.cli("run", "--catch-up")
    monkeypatch.setattr("catalog_sync.pipeline.batches.CATCH_UP_BATCH", 6)
    monkeypatch.setattr("catalog_sync.lineage.model_sql.KEPT_SCRIPTS", 2)
    parsed = calls_of(monkeypatch, ModelSql, "_load")
    project.cli("run", "--catch-up", "--no-cache")
    assert list(Counter(path for _, path in parsed).values()) == [1] * 8


def test_checking_a_write_does_not_follow_the_query_again(project, gms, orders, monkeypatch):
    project.config(lineage=True)
    like_orders(gms, orders, "shop.copy")
    project.model("shop.copy", sql="SELECT id FROM raw.orders")
    project.commit()
    followed = calls_of(monkeypatch, Lineages, "_with_sql")
    project.cli("run", "--catch-up")
    assert list(Counter(state.urn for _, _, state in followed).values()) == [1, 1]


@pytest.mark.parametrize("command", ["plan", "run"])
def test_a_table_that_reads_back_as_it_was_written_is_decided_once(project, gms, orders, monkeypatch, command):
    gms.put("urn:li:tag:gold", "tagProperties", {"name": "gold"})
    project.model("shop.orders", "New", {"note": "A note"}, tags=["gold"])
    decisions = calls_of(monkeypatch, Merge, "decide")
    assert len(project.cli(command, "--base", "HEAD").changes()) == 3
    assert len(decisions) == 1


def test_comparing_with_the_base_writes_none_of_its_files(project, monkeypatch):
    project.write("dags/sql/dw1/columns.inc", "1 AS id, 2 AS note")
    project.model("shop.orders", sql="SELECT {% include 'columns.inc' %}")
    project.model("shop.notes", sql="SELECT note FROM shop.orders")
    project.commit()
    project.write("dags/sql/dw1/columns.inc", "1 AS id")
    written = calls_of(monkeypatch, Path, "write_bytes")
    assert "drops `note`" in project.text("validate", "--base", "HEAD").stdout
    assert not written


def test_the_movement_of_coverage_parses_only_the_base_sidecars_that_differ(project, gms, orders, actions, monkeypatch):
    for number in range(5):
        like_orders(gms, orders, f"shop.t{number}")
        project.model(f"shop.t{number}", "Described")
    project.commit()
    actions.branch(12)
    project.model("shop.orders", "New")
    parsed = calls_of(monkeypatch, coverage, "load_unchecked")
    (movement,) = actions.pull_request(12).job.saved("report.json")["coverage"]
    assert movement["before"]["models"] == movement["after"]["models"] == 6
    assert [path for path, *_ in parsed] == ["dags/sql/dw1/orders.yml"]
