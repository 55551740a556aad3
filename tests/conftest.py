import json
import os
import runpy
from pathlib import Path

import pytest
from hypothesis import settings

from catalog_sync.sdk import silence_sdk

OFFLINE = Path(__file__).parent / "offline"
_AMBIENT = (
    "DATAHUB_",
    "GITHUB_",
    "GIT_",
    "SLACK_",
    "GOOGLE_",
    "BIGQUERY_",
    "SENTRY_",
    "CATALOG_SYNC_",
    "COLUMNS",
    "FORCE_COLOR",
)

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=150)
settings.load_profile("seeded")


def pytest_configure(config):
    """Before any test module imports the SDK, which writes to the home directory."""
    from tempfile import TemporaryDirectory

    home = TemporaryDirectory()
    config.add_cleanup(home.cleanup)
    for name in list(os.environ):
        if name.startswith(_AMBIENT) or name.lower().endswith("_proxy"):
            del os.environ[name]
    os.environ.update(
        HOME=home.name,
        NO_GCE_CHECK="true",
        PYTHONPATH=str(OFFLINE),
        OUTSIDE_ATTEMPTS=f"{home.name}/outside-attempts",
        GIT_CONFIG_NOSYSTEM="1",
        **{f"GIT_{who}_{what}": "tests@example.com" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")},
    )
    runpy.run_path(str(OFFLINE / "sitecustomize.py"))
    silence_sdk()


@pytest.fixture(autouse=True)
def outside_attempts():
    file = Path(os.environ["OUTSIDE_ATTEMPTS"])
    file.write_text("")
    yield file
    assert not file.read_text(), "the test tried to leave loopback"


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    monkeypatch.setattr("catalog_sync.catalog.connection.FIRST_WAIT", 0.001)
    monkeypatch.setattr("catalog_sync.ci.slack_api.FIRST_WAIT", 0.001)
    monkeypatch.setattr("catalog_sync.commands.test.recording.FIRST_WAIT", 0.001)


@pytest.fixture
def project(tmp_path, monkeypatch):
    from project import Project

    project = Project(tmp_path / "repository")
    monkeypatch.chdir(project.root)
    return project


@pytest.fixture
def gms(monkeypatch):
    from standins.gms import TOKEN, Gms

    gms = Gms()
    monkeypatch.setenv("DATAHUB_GMS_URL", gms.url)
    monkeypatch.setenv("DATAHUB_GMS_TOKEN", TOKEN)
    yield gms
    gms.close()


@pytest.fixture(scope="session")
def account():
    from catalog_sync.local.credentials import throwaway_account

    return throwaway_account("")


@pytest.fixture
def bigquery(account, tmp_path, monkeypatch):
    from standins.bigquery import BigQuery

    monkeypatch.setenv("no_proxy", "")
    bigquery = BigQuery()
    (tmp_path / "account.json").write_text(json.dumps({**account, "token_uri": f"{bigquery.url}/token"}))
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "account.json"))
    monkeypatch.setenv("BIGQUERY_EMULATOR_HOST", bigquery.url)
    yield bigquery
    bigquery.close()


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
    from runner import Actions

    slack.messages.clear()
    slack.requests.clear()
    return Actions(project, github, tmp_path, monkeypatch)


@pytest.fixture
def orders(project, gms, bigquery):
    """The URN of `shop.orders`: ingested, never edited, with a committed sidecar that describes nothing."""
    from project import urn

    columns = {"id": "INTEGER", "email": "STRING: A", "note": "STRING", "billing": {"city": "STRING", "zip": "INTEGER"}}
    bigquery.add("shop.orders", columns, description="Ingested text")
    project.model("shop.orders")
    project.commit()
    project.cli("run")
    for log in (gms.written, gms.requests, bigquery.calls, bigquery.jobs):
        log.clear()
    return urn("shop.orders")
