"""Points the contract tests at the catalogs that the LIVE_ variables name. BigQuery stays a stand-in."""

import os
from contextlib import closing
from urllib.parse import urlsplit

import pytest

from catalog_sync.catalog.connection import HttpConnection
from live.datahub import DataHubServer
from live.names import LiveProject, Names
from live.openmetadata import OpenMetadataServer


def _setting(name):
    return os.environ.get(f"LIVE_{name}", "").strip()


@pytest.fixture(scope="module", params=["DATAHUB", "OPENMETADATA"], ids=str.lower)
def server(request):
    address, token = _setting(f"{request.param}_URL").rstrip("/"), _setting(f"{request.param}_TOKEN")
    if not address:
        pytest.skip(f"LIVE_{request.param}_URL is not set.")
    admin_token = _setting("OPENMETADATA_ADMIN_TOKEN")
    if request.param == "OPENMETADATA" and not (token and admin_token):
        message = "Set LIVE_OPENMETADATA_TOKEN to a bot's token, and LIVE_OPENMETADATA_ADMIN_TOKEN to an admin's."
        pytest.fail(message, pytrace=False)
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("OUTSIDE_ALLOWED", urlsplit(address).hostname or "")
        if request.param == "DATAHUB":
            opened = DataHubServer(address, token)
        else:
            opened = OpenMetadataServer(address, token, admin_token)
        for name, value in opened.variables.items():
            monkeypatch.setenv(name, value)
        with closing(opened):
            yield opened


@pytest.fixture(autouse=True)
def _short_waits():
    """Keep the product's own waits, which a real server may need."""


@pytest.fixture
def names():
    return Names()


@pytest.fixture
def project(names, tmp_path, monkeypatch):
    project = LiveProject(tmp_path / "repository", names)
    monkeypatch.chdir(project.root)
    return project


@pytest.fixture
def bigquery(bigquery, names, monkeypatch):
    add = bigquery.add
    monkeypatch.setattr(bigquery, "add", lambda name, columns: add(f"{names.own}.{name}", columns))
    return bigquery


@pytest.fixture
def ui(server, project, names, monkeypatch):
    send = HttpConnection.send

    def watched_send(connection, request, route):
        ui.see(request)
        return send(connection, request, route)

    monkeypatch.setattr(HttpConnection, "send", watched_send)
    with closing(server.ui(project, names)) as ui:
        ui.set_up()
        yield ui
