"""What a warm cache leaves undone, in counts."""

import subprocess
import sys
from collections import Counter

import pytest

from catalog_sync.pipeline.merging.merge import Merge
from catalog_sync.yamlio import reader
from project import urn

ALL = ("orders", "report", "users")
pytestmark = pytest.mark.usefixtures("shop")
only_datahub = pytest.mark.parametrize("ui", ["datahub"], indirect=True)
_LIST_IMPORTS = """
import sys
from catalog_sync.cli import main
from catalog_sync.templates import bounded
bounded.TemplateRunner.run = None  # Jinja is imported in a process of its own
try:
    main(sys.argv[1:])
finally:
    print("Imported:", *sorted({"sqlglot", "jinja2"} & set(sys.modules)), flush=True)
"""


@pytest.mark.parametrize(
    ("ui", "command"),
    [("datahub", "run --catch-up"), ("datahub", "status"), ("datahub", "validate"), ("openmetadata", "run --catch-up")],
    indirect=["ui"],
)
def test_a_warm_command_imports_neither_sqlglot_nor_jinja(project, runs, command):
    project.write("dags/sql/dw1/report.sql", "SELECT id, email FROM shop.{{ 'orders' }}")
    project.commit()

    def imported():
        arguments = [sys.executable, "-c", _LIST_IMPORTS, *command.split()]
        return subprocess.check_output(arguments, text=True, timeout=60).splitlines()[-1]

    project.cli(*command.split())
    assert imported() == "Imported:"


@only_datahub
@pytest.mark.parametrize("command", ["run --catch-up", "status", "validate"])
def test_only_the_sidecar_that_changed_is_parsed(project, monkeypatch, command):
    project.cli(*command.split())
    project.model("shop.users", "People.", sql=None)
    parsed = set()
    start = reader.Document.__init__
    monkeypatch.setattr(reader.Document, "__init__", lambda *given: parsed.add(given[1]) or start(*given))
    project.cli(*command.split())
    assert {path for path in parsed if path.startswith("dags/")} == {"dags/sql/dw1/users.yml"}


def test_a_push_of_one_description_decides_no_other_table(project, runs, monkeypatch):
    runs.settle(*ALL)
    project.model("shop.users", "People.", sql=None)
    project.commit()
    decided, decide = set(), Merge.decide
    monkeypatch.setattr(Merge, "decide", lambda merge, state: decided.add(state.urn) or decide(merge, state))
    assert len(project.cli("run", "--base", "HEAD~", "--catch-up").changes()) == 1
    assert decided == {urn("shop.users")}


@only_datahub
def test_a_catch_up_reads_each_schema_once(project, gms):
    for options in (["--no-cache"], [], []):
        gms.requests.clear()
        project.cli("run", "--catch-up", *options)
        asked = [entity for request in gms.requests if "batchGet" in request.path for entity in request.json]
        schemas = Counter(entity["urn"] for entity in asked if "schemaMetadata" in entity)
        assert schemas == {urn(f"shop.{table}"): 1 for table in ("hits", *ALL)}
