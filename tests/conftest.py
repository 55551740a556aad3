import json
import os
import runpy
import shutil
from contextlib import closing
from copy import deepcopy
from pathlib import Path

import pytest
from hypothesis import settings

import speed
import tools
from catalog_sync.datahub.workarounds import silence_sdk
from snapshot import STAND_INS, Snapshot, move_journals

OFFLINE = Path(__file__).parent / "offline"
_AMBIENT = (
    "DATAHUB_",
    "OPENMETADATA_",
    "GITHUB_",
    "GIT_",
    "SLACK_",
    "GOOGLE_",
    "BIGQUERY_",
    "SENTRY_",
    "DBT_",
    "CATALOG_SYNC_",
    "PYTHONDONTWRITEBYTECODE",  # or each command that a test starts would compile the source again
    "COLUMNS",
    "FORCE_COLOR",
)
_fixtures_so_far = set()  # those that the current test has begun to set up, each with its parameter

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=150)
settings.load_profile("seeded")


def pytest_configure(config):
    """Before any test module imports the SDK, which writes to the home directory."""
    from tempfile import TemporaryDirectory

    speed.keep_temporary_files_in_memory()
    home = TemporaryDirectory()
    config.add_cleanup(home.cleanup)
    for name in list(os.environ):
        if name.startswith(_AMBIENT) or name.lower().endswith("_proxy"):
            del os.environ[name]
    os.environ.update(
        HOME=home.name,
        CATALOG_SYNC_CACHE=f"{home.name}/cache",
        NO_GCE_CHECK="true",
        PYTHONPATH=str(OFFLINE),
        OUTSIDE_ATTEMPTS=f"{home.name}/outside-attempts",
        GIT_CONFIG_NOSYSTEM="1",
        **{f"GIT_{who}_{what}": "tests@example.com" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")},
    )
    runpy.run_path(str(OFFLINE / "sitecustomize.py"))
    silence_sdk()
    Path(home.name, ".gitconfig").write_text(speed.GIT_CONFIG)
    speed.trust_private_keys()
    speed.reuse_private_keys()


def pytest_collection_finish():
    speed.freeze_live_objects()


def pytest_runtest_setup():
    _fixtures_so_far.clear()


def pytest_fixture_setup(fixturedef, request):
    if fixturedef.scope == "function":
        _fixtures_so_far.add((fixturedef.argname, fixturedef.func, repr(getattr(request, "param", None))))


@pytest.fixture(autouse=True, scope="module")
def _short_garbage_collections():
    yield
    speed.freeze_live_objects()


@pytest.fixture(autouse=True)
def outside_attempts():
    file = Path(os.environ["OUTSIDE_ATTEMPTS"])
    file.write_text("")
    yield file
    assert not file.read_text(), "the test tried to leave loopback"


@pytest.fixture(autouse=True)
def cache_folder(tmp_path_factory, monkeypatch):
    """Each test has a cache of its own, so a test that runs several commands also tries it."""
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("CATALOG_SYNC_CACHE", str(folder))
    yield folder
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    monkeypatch.setattr("catalog_sync.catalog.connection.FIRST_WAIT", 0.001)
    monkeypatch.setattr("catalog_sync.ci.slack_api.FIRST_WAIT", 0.001)
    monkeypatch.setattr("catalog_sync.datahub.assertions.FIRST_WAIT", 0.001)


def _start_project(folder, monkeypatch):
    from project import Project

    project = Project(folder / "repository")
    monkeypatch.chdir(project.root)
    return project


def _start_gms(monkeypatch):
    from standins.gms import TOKEN, Gms

    gms = Gms()
    monkeypatch.setenv("DATAHUB_GMS_URL", gms.url)
    monkeypatch.setenv("DATAHUB_GMS_TOKEN", TOKEN)
    return closing(gms)


def _start_bigquery(account, folder, monkeypatch):
    from standins.bigquery import BigQuery

    monkeypatch.setenv("no_proxy", "")
    bigquery = BigQuery()
    (folder / "account.json").write_text(json.dumps({**account, "token_uri": f"{bigquery.url}/token"}))
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(folder / "account.json"))
    monkeypatch.setenv("BIGQUERY_EMULATOR_HOST", bigquery.url)
    return closing(bigquery)


@pytest.fixture
def project(tmp_path, monkeypatch):
    return _start_project(tmp_path, monkeypatch)


@pytest.fixture
def gms(monkeypatch):
    with _start_gms(monkeypatch) as gms:
        yield gms


@pytest.fixture
def openmetadata(project, monkeypatch):
    """The server, with the project set to publish to it."""
    from standins.openmetadata import SERVICE, TOKEN, OpenMetadata

    with closing(OpenMetadata()) as server:
        monkeypatch.setenv("OPENMETADATA_URL", server.api)
        monkeypatch.setenv("OPENMETADATA_TOKEN", TOKEN)
        project.settings = {"catalog": {"type": "openmetadata", "service": SERVICE}}
        project.config()
        yield server


@pytest.fixture(params=["datahub", "openmetadata"])
def ui(request, project, bigquery):
    """What a steward and the daily ingestion can do, in each catalog in turn. `datahub-1.6` is that release."""
    from weeks.datahub_ui import DataHubUi
    from weeks.openmetadata_ui import OpenMetadataUi

    catalog, _, release = request.param.partition("-")
    if catalog == "datahub":
        gms = request.getfixturevalue("gms")
        if release:
            gms.play_release(release)
        return DataHubUi(gms, request.getfixturevalue("orders"))
    return OpenMetadataUi(request.getfixturevalue("openmetadata"))


@pytest.fixture(scope="session")
def account():
    from catalog_sync.warehouses.embedded.start import throwaway_account

    return throwaway_account("")


@pytest.fixture
def bigquery(account, tmp_path, monkeypatch):
    with _start_bigquery(account, tmp_path, monkeypatch) as bigquery:
        yield bigquery


@pytest.fixture(scope="session")
def dbt(tmp_path_factory):
    """The real command. It stays on PATH for the session, so a test that needs it missing must set PATH."""
    with tools.on_path(tools.DBT, tmp_path_factory.mktemp("dbt"), DO_NOT_TRACK="1") as command:
        yield command


@pytest.fixture(scope="session")
def dataform(tmp_path_factory):
    """A `DataformCore`, with the real command on PATH for the session."""
    quiet = {f"npm_config_{name}": "false" for name in ("audit", "fund", "update_notifier")}
    with (
        tools.on_path(tools.DATAFORM, tmp_path_factory.mktemp("dataform"), **quiet),
        closing(tools.DataformCore()) as core,
        pytest.MonkeyPatch.context() as monkeypatch,
    ):
        for name in [name for name in os.environ if name.lower() == "npm_config_registry"]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("npm_config_registry", core.url)
        yield core


@pytest.fixture
def slack(monkeypatch):
    from standins.slack import CHANNEL, TOKEN, Slack

    slack = Slack()
    for name, value in {"API_URL": slack.url, "BOT_TOKEN": TOKEN, "CHANNEL_ID": CHANNEL}.items():
        monkeypatch.setenv(f"SLACK_{name}", value)
    yield slack
    slack.close()


@pytest.fixture
def github():
    from standins.github import GitHub

    github = GitHub()
    yield github
    github.close()


@pytest.fixture
def actions(project, github, slack, orders, tmp_path, monkeypatch):
    from events.jobs import Jobs

    return Jobs(project, github, tmp_path, monkeypatch)


@pytest.fixture(scope="session")
def _snapshots():
    return {}


@pytest.fixture
def set_up_once(request, project, tmp_path_factory, _snapshots):
    """Lets a fixture run its costly steps for one test, and give later tests a copy of the result.

    The copy has the project's files and what the catalog and BigQuery hold, so the steps must change nothing else.
    Tests share a copy only if the same fixtures came before the steps.
    """

    def set_up_once(steps):
        names = {name for name, _, _ in _fixtures_so_far}
        servers = {name: request.getfixturevalue(name) for name in names & STAND_INS}
        key = steps.__code__, frozenset(_fixtures_so_far)
        if key in _snapshots:
            _snapshots[key].restore(project, servers)
        else:
            steps()
            _snapshots[key] = Snapshot(tmp_path_factory.mktemp("snapshot"), project, servers)

    return set_up_once


@pytest.fixture(scope="session")
def _ingested(account, tmp_path_factory):
    """The project and the closed stand-ins after the one real run that `orders` copies."""
    folder, attempts = tmp_path_factory.mktemp("ingested"), Path(os.environ["OUTSIDE_ATTEMPTS"])
    attempts.write_text("")
    columns = {"id": "INTEGER", "email": "STRING: A", "note": "STRING", "billing": {"city": "STRING", "zip": "INTEGER"}}
    with (
        pytest.MonkeyPatch.context() as monkeypatch,
        _start_gms(monkeypatch) as gms,
        _start_bigquery(account, folder, monkeypatch) as bigquery,
    ):
        project = _start_project(folder, monkeypatch)
        bigquery.add("shop.orders", columns, description="Ingested text")
        project.model("shop.orders")
        project.commit()
        project.cli("run")
    assert not attempts.read_text(), "the run tried to leave loopback"
    return project, gms, bigquery


@pytest.fixture
def orders(project, gms, bigquery, _ingested):
    """The URN of `shop.orders`: ingested, never edited, with a committed sidecar that describes nothing."""
    from project import urn

    first_project, first_gms, first_bigquery = _ingested
    shutil.copytree(first_project.root, project.root, dirs_exist_ok=True)
    project.git("update-index", "--refresh")
    move_journals(project, first_gms.url, gms.url)
    gms.aspects.update(deepcopy(first_gms.aspects))
    gms.versions.update(first_gms.versions)
    gms.history.update(deepcopy(first_gms.history))
    gms.timeseries.extend(deepcopy(first_gms.timeseries))
    bigquery.tables.update(deepcopy(first_bigquery.tables))
    return urn("shop.orders")
