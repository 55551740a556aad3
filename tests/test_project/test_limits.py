"""Small files that would take a great deal of time or memory."""

import multiprocessing
import resource
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from catalog_sync.model.problem import SyncError
from catalog_sync.project.shared_text import filled_in
from catalog_sync.templates.bounded import TemplateRunner
from catalog_sync.templates.rendering import render
from catalog_sync.yamlio.reader import read_yaml

MEGABYTE = "x" * 1_000_000
ENDLESS = "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}"
TEMPLATES = {
    "center": "{{ 'x' | center(10 ** 10) }}",
    "replace": "{{ ('x' * 99999) | replace('x', 'y' * 99999) }}",
    "join": "{{ range(99999) | join('x' * 99999) }}",
    "batch": "{{ [1] | batch(10 ** 10, 0) | list }}",
    "indent": "{{ 'a\\nb' | indent(10 ** 10) }}",
    "slice": "{{ [1] | slice(10 ** 10) | list }}",
    "width": "{{ '%9999999999s' % 'x' }}",
    "repeat": "{{ 'x' * 10 ** 10 }}",
    "macro": "{% macro m(n) %}{% if n %}{{ m(n - 1) }}{{ m(n - 1) }}{% endif %}{% endmacro %}{{ m(60) }}",
    "squaring": "{% set n = namespace(v=9) %}{% for a in range(99) %}{% set n.v = n.v * n.v %}{% endfor %}",
    "doubling": "{% set n = namespace(s='x') %}{% for a in range(99) %}{% set n.s = n.s ~ n.s %}{% endfor %}",
    "loops": ENDLESS,
}

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit on memory")


@pytest.fixture(autouse=True)
def _little_time(monkeypatch):
    monkeypatch.setattr("catalog_sync.templates.bounded.SECONDS", (0.3,) * 3)


def messages(result):
    return [problem["message"] for problem in result.json["problems"]]


@pytest.mark.slow
@pytest.mark.parametrize("name", TEMPLATES)
def test_a_template_over_a_limit_is_refused_and_the_next_is_still_checked(project, name):
    before = resource.getrlimit(resource.RLIMIT_AS)
    project.model("shop.a", sql=TEMPLATES[name])
    project.model("shop.b", columns={"typo": "Text"}, sql="SELECT {{ 1 }} AS id")
    result = project.cli("validate", expect=1)
    assert "0.3 seconds or 400 MB" in result.problem("sql-understood")["message"] and "column-in-sql" in result.rules
    assert resource.getrlimit(resource.RLIMIT_AS) == before


def test_a_run_gives_up_on_templates_after_many_bad_ones_and_the_next_run_starts_afresh(project):
    for number in range(6):
        project.model(f"shop.t{number}", sql=TEMPLATES["center"])
    assert ["not rendered" in message for message in messages(project.cli("validate"))] == [False] * 3 + [True] * 3
    assert project.cli("validate", project.model("shop.good", sql="SELECT {{ 1 }} AS id")).rules == []


def numbers(start):
    return [int(TemplateRunner().run(render, "{{ n() }}", n=lambda n=n: n)) for n in range(start, start + 50)]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_threads_and_forked_daemonic_processes_each_get_their_own_answers():
    wanted = [list(range(start, start + 50)) for start in (0, 100)]
    with ThreadPoolExecutor(2) as threads:
        assert list(threads.map(numbers, (0, 100))) == wanted
    with multiprocessing.get_context("fork").Pool(2) as daemons:
        assert daemons.map(numbers, (0, 100)) == wanted


def test_a_file_of_the_project_is_never_imported_in_place_of_jinja(project):
    project.write("jinja2.py", "raise SystemExit")
    project.model("shop.a", sql=TEMPLATES["center"])  # so that the next needs a new process
    project.model("shop.b", sql="SELECT {{ 1 }} AS id")
    assert project.cli("validate").rules == ["sql-understood"]


@pytest.mark.parametrize("anchored", ["TEXT", "[TEXT]", "{key: TEXT}", "{? TEXT : 1}"])
def test_aliases_cannot_multiply_a_long_text(anchored):
    with pytest.raises(SyncError, match="30,000,000 characters"):
        read_yaml("a.yml", f"a: &a {anchored.replace('TEXT', MEGABYTE)}\nb: [{'*a, ' * 5000}]".encode())


@pytest.mark.parametrize(("columns", "times"), [(1, 100), (100, 1)])
def test_references_cannot_multiply_a_long_block(project, columns, times):
    project.write("dags/sql/a.md", f"{{% docs a %}}{MEGABYTE}{{% enddocs %}}")
    project.model("shop.a", columns={f"c{number}": "{{ doc('a') }}" * times for number in range(columns)})
    assert project.cli("validate", expect=1).rules == ["too-large"]
    with pytest.raises(SyncError, match="characters"):
        filled_in("{{ doc('a') }}" * 100, {"a": MEGABYTE})


def test_many_sidecars_cannot_multiply_a_long_block(project, monkeypatch):
    monkeypatch.setattr("catalog_sync.project.shared_text.MAX_DISTINCT_CHARACTERS", 250)
    project.write("dags/sql/a.md", f"{{% docs a %}}{'x' * 100}{{% enddocs %}}")
    for number, start in enumerate("AAABC"):
        project.model(f"shop.t{number}", start + "{{ doc('a') }}")
    assert project.cli("validate", expect=1).problem("too-large")["location"]["path"].endswith("t4.yml")


def test_sql_that_is_too_long_to_parse_in_bounded_memory_is_not_understood(project):
    project.model("shop.a", sql="SELECT {{ '1,' * 600000 }} 1")
    assert "characters" in project.cli("validate").problem("sql-understood")["message"]
