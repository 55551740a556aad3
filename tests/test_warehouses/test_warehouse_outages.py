"""A warehouse that fails or hangs is given up once, and a stopped run ends whatever it is waiting for."""

import select
import signal
import socket
import subprocess
import sys
import threading

import pytest

import forked
from catalog_sync import api
from catalog_sync.warehouses.embedded.server import error
from project import CHECKOUT, TEMPLATE

TABLES = 40
REFUSALS = {429: "rateLimitExceeded", 500: "backendError"}
TESTS = [{"row_count": {"min": 0}}, {"condition": {"sql": "id > 0"}}]


@pytest.fixture
def tables(project, gms, bigquery, monkeypatch):
    monkeypatch.setattr("catalog_sync.warehouses.bigquery.client.PATIENCE", 1)
    project.config(persist_docs=True, schemas_from="queries")

    def tables(number, datasets=1):
        for index in range(number):
            name = f"d{index % datasets}.t{index:02}"
            bigquery.add(name, {"id": "INTEGER"})
            bigquery.data.database.execute(
                f"CREATE SCHEMA IF NOT EXISTS d{index % datasets}; CREATE TABLE {name} (id INT)"
            )
            project.model(name, "Text", tests=TESTS)

    return tables


@pytest.fixture
def released():
    event = threading.Event()
    yield event
    event.set()


def refuse(bigquery, status, applies):
    """Returns the paths that were refused."""
    paths = []
    reply = error(status, REFUSALS[status], "Try later.")
    bigquery.faults.append(lambda method, path: applies(method, path) and (paths.append(path) or reply))
    return paths


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "status", "applies"),
    [
        ("run", 429, lambda method, path: "/tables/" in path),
        ("run", 500, lambda method, path: "/tables/" in path),
        ("run", 429, lambda method, path: method == "PATCH"),
        ("run", 429, lambda method, path: path.endswith("/tables")),
        ("test", 429, lambda method, path: "/tables/" in path),
        ("draft", 500, lambda method, path: "/tables/" in path),
    ],
)
def test_a_service_that_refuses_every_table_is_given_up(project, bigquery, tables, command, status, applies):
    tables(TABLES, datasets=TABLES)
    project.template(max_threads_dataset_parallelism=4)
    refused = refuse(bigquery, status, applies)
    result = project.cli(command, *{"test": ["--no-record"], "draft": ["dags/sql/dw1"]}.get(command, []), expect=3)
    assert len(set(refused)) < 30 and f"answered {status}" in result.stdout and "was not tried" in result.stdout
    assert command != "run" or set(result.outcomes.values()) == {"failed"}


@pytest.mark.slow
@pytest.mark.parametrize("command", [["run"], ["doctor"], ["test", "--no-record"]], ids=lambda words: words[0])
def test_refused_jobs_are_given_up(project, bigquery, tables, command):
    tables(TABLES)
    refused = refuse(bigquery, 429, lambda method, path: path.endswith("/jobs"))
    assert "answered 429" in project.cli(*command, expect=3).stdout and len(refused) < TABLES


def test_a_service_that_refuses_every_dataset_is_given_up(project, gms, bigquery, tables):
    tables(TABLES, datasets=TABLES)
    project.config(schemas_from="api")
    refused = refuse(bigquery, 429, lambda method, path: path.split("/")[-2] == "datasets")
    assert set(project.cli("run", expect=3).outcomes.values()) == {"failed"}
    assert len(set(refused)) < 30 and gms.written == []


def test_a_views_job_that_hangs_fails_only_the_view(project, bigquery, tables, monkeypatch):
    monkeypatch.setenv("CATALOG_SYNC_QUERY_TIMEOUT", "0.2")
    tables(2)
    project.config(schemas_from="api")
    bigquery.add("d0.t00", {"id": "INTEGER"}, view="SELECT 1 AS id")
    bigquery.hangs = lambda sql: True
    assert (project.cli("run", expect=3).outcomes, bigquery.running) == ({"t00": "failed", "t01": "changed"}, {})


@pytest.mark.slow
@pytest.mark.parametrize("status", REFUSALS)
def test_one_table_that_is_always_refused_holds_back_no_other(project, bigquery, tables, status):
    tables(3)
    refuse(bigquery, status, lambda method, path: path.endswith("/t00"))
    assert project.cli("run", expect=3).outcomes == {"t00": "failed", "t01": "changed", "t02": "changed"}
    results = project.cli("test", "--no-record", expect=3).json["results"]
    assert [test["status"] for test in results] == ["error"] * 2 + ["passed"] * 4


@pytest.mark.slow
def test_a_request_of_the_source_that_hangs_is_given_up(project, gms, bigquery, tables, released):
    tables(2)
    bigquery.faults.append(lambda method, path: path.endswith("/datasets") and released.wait(60) and None)
    assert "timed out" in project.cli("run", expect=3).stdout and gms.written == []


@pytest.mark.parametrize("command", [["run"], ["doctor"], ["test", "--no-record"]], ids=lambda words: words[0])
def test_jobs_that_hang_are_cancelled_and_given_up(project, bigquery, tables, monkeypatch, command):
    monkeypatch.setenv("CATALOG_SYNC_QUERY_TIMEOUT", "0.2")
    tables(5)
    bigquery.hangs = lambda sql: True
    assert "did not finish a query" in project.cli(*command, expect=3).stdout
    assert len(bigquery.jobs) in (1, 2) and bigquery.running == {}


def test_one_kind_of_job_that_hangs_is_not_waited_for_in_every_dataset(project, bigquery, tables, monkeypatch):
    monkeypatch.setenv("CATALOG_SYNC_QUERY_TIMEOUT", "0.2")
    tables(6, datasets=6)
    project.template(max_threads_dataset_parallelism=1)
    bigquery.hangs = lambda sql: "COLUMN_FIELD_PATHS" in sql
    assert set(project.cli("run", expect=3).outcomes.values()) == {"failed"}
    assert sum(map(bigquery.hangs, bigquery.jobs)) == 2


def test_one_slow_query_holds_back_no_other_table(project, bigquery, tables, monkeypatch):
    monkeypatch.setenv("CATALOG_SYNC_QUERY_TIMEOUT", "0.2")
    tables(4)
    bigquery.hangs = lambda sql: "t00" in sql or "t02" in sql
    with pytest.raises(api.Failed) as failure:
        api.test(record=False)
    assert [test.status for test in failure.value.result.results[::2]] == ["error", "passed"] * 2
    monkeypatch.setenv("CATALOG_SYNC_QUERY_TIMEOUT", "soon")
    assert project.cli("test", "--no-record", expect=2).rules == ["usage"]


def stopped(project, tmp_path, is_waiting, *arguments, **variables):
    """The exit code after SIGTERM, or None if the process went on waiting."""
    process = forked.start(project.root, tmp_path / "output.txt", *arguments, **variables)
    try:
        assert is_waiting(), (tmp_path / "output.txt").read_text()
        process.terminate()
        process.join(15)  # shorter than any time-out that could end the wait
        return process.exitcode
    finally:
        process.kill()


@pytest.mark.slow
@pytest.mark.parametrize(("method", "ending"), [("GET", "/t00"), ("POST", "/jobs"), ("PATCH", "/t00")])
def test_sigterm_does_not_wait_for_a_request(project, bigquery, tables, released, tmp_path, method, ending):
    tables(1)
    waiting = threading.Event()
    bigquery.faults.append(
        lambda used, path: used == method and path.endswith(ending) and (waiting.set() or released.wait(60)) and None
    )
    assert stopped(project, tmp_path, lambda: waiting.wait(60), "run") == 130
    assert project.saved("report.json")["exit_code"] == 130


@pytest.mark.slow
@pytest.mark.parametrize("job", ["the source's", "a view's", "a test's"])
def test_sigterm_cancels_a_running_job(project, bigquery, tables, tmp_path, job):
    tables(1)
    command = ["test", "--no-record"] if job == "a test's" else ["run"]
    if job == "a view's":
        project.config(schemas_from="api")
        bigquery.add("d0.t00", {"id": "INTEGER"}, view="SELECT 1 AS id")
    polled = threading.Event()
    bigquery.hangs = lambda sql: True
    bigquery.faults.append(lambda method, path: polled.set() if "/jobs/" in path else None)
    assert (stopped(project, tmp_path, lambda: polled.wait(60), *command), bigquery.running) == (130, {})


@pytest.mark.slow
@pytest.mark.parametrize("platform", ["postgres", "mysql"])
def test_sigterm_does_not_wait_for_a_silent_database(project, gms, tmp_path, platform):
    project.write(TEMPLATE, (CHECKOUT / f"templates/{platform}-recipe.template.yml").read_text())
    project.model("sales.orders")
    with socket.create_server(("127.0.0.1", 0)) as server:
        settings = {"HOST": "127.0.0.1", "PORT": str(server.getsockname()[1]), "USER": "reader", "PASSWORD": "unused-1"}
        variables = {f"{platform.upper()}_{name}": value for name, value in settings.items()}
        code = stopped(project, tmp_path, lambda: select.select([server], [], [], 60)[0], "run", **variables)
    assert (code, project.saved("report.json")["exit_code"]) == (130, 130)


STUCK = """
import signal, threading
from catalog_sync.cli import main
from catalog_sync.pipeline import ingest

def stuck(*arguments):
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])  # like a call into C, such as a DNS look-up
    print(flush=True)
    threading.Event().wait(60)

ingest._ingest = stuck
main(["run"])
"""


@pytest.mark.slow
def test_sigterm_ends_a_run_that_cannot_be_interrupted(project, gms):
    project.model("shop.orders")
    with subprocess.Popen([sys.executable, "-c", STUCK], stdout=subprocess.PIPE) as process:
        assert process.stdout.readline()
        process.terminate()
        assert process.wait(15) == 130
    report = project.saved("report.json")
    assert (report["exit_code"], report["stages"]["ingest"]) == (130, "failed")


def test_the_api_leaves_its_hosts_signals_alone(project, bigquery, tables):
    tables(1)
    handlers, usual = set(), signal.getsignal(signal.SIGTERM)
    bigquery.faults.append(lambda method, path: handlers.add(signal.getsignal(signal.SIGTERM)))
    api.run()
    assert handlers == {usual}
