"""`make test-live`, with the stand-ins in place of the real catalogs."""

import json
import os
import re
import subprocess
import sys

import pytest

from project import CHECKOUT, RECORD_PROPERTY
from standins import gms as datahub
from standins import openmetadata as open_metadata
from standins.http import Reply
from standins.openmetadata.policies import rule

ONE_TEST = "-k test_text_sets"


def make_test_live(arguments="", **variables):
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("LIVE_", "MAKE"))}
    # `-o` keeps make from installing again into the environment that is running this test.
    command = ["make", "-o", ".venv/.installed", "test-live", f"ARGS=-p no:cacheprovider {arguments}"]
    return subprocess.run(command, cwd=CHECKOUT, env=environment | variables, capture_output=True, text=True)


class DataHub:
    def __init__(self, request):
        self.server = request.getfixturevalue("gms")
        request.getfixturevalue("orders")
        self.server.put("urn:li:tag:a", "tagProperties", {"name": "a"})
        self.variables = {"LIVE_DATAHUB_URL": self.server.url, "LIVE_DATAHUB_TOKEN": datahub.TOKEN}

    def contents(self):
        return repr([self.server.aspects, self.server.versions, self.server.timeseries])

    def is_publishing(self, request):
        return datahub.is_write(request) and b"editableDatasetProperties" in request.body


class OpenMetadata:
    def __init__(self, request):
        self.server = server = request.getfixturevalue("openmetadata")
        server.ingest("shop.sales", [{"name": "id", "dataType": "STRING"}])
        server.define("tier", "string")
        server.tokens["admin-token"] = "steward"
        server.rules["steward"] = [rule("allow", "Create", "Delete", "EditAll")]
        self.variables = {"LIVE_OPENMETADATA_URL": server.api, "LIVE_OPENMETADATA_TOKEN": open_metadata.TOKEN}
        self.variables["LIVE_OPENMETADATA_ADMIN_TOKEN"] = "admin-token"

    def contents(self):
        entities = dict(self.server.entities)
        # A type gets a new version when it gains or loses a property.
        types = {name: kind.get("customProperties", []) for name, kind in entities.pop("metadata/types").items()}
        return json.dumps([entities, types, list(self.server.edges)])

    def is_publishing(self, request):
        return request.method == "PATCH" and "/tables/" in request.path


@pytest.fixture(params=[DataHub, OpenMetadata])
def catalog(request):
    """A catalog in use, with things that have the names which the contract tests use."""
    return request.param(request)


def test_it_does_nothing_without_an_address_of_its_own(gms, openmetadata):
    assert os.environ["DATAHUB_GMS_URL"] and os.environ["OPENMETADATA_URL"]
    done = make_test_live()
    assert done.returncode == 0 and "LIVE_DATAHUB_URL" in done.stdout and "pytest" not in done.stdout
    assert gms.requests == openmetadata.requests == []


@pytest.mark.slow
def test_the_contract_holds_and_the_catalog_ends_as_it_began(catalog):
    before = catalog.contents()
    done = make_test_live(**catalog.variables)
    assert done.returncode == 0, done.stdout + done.stderr
    assert int(re.search(r"(\d+) passed", done.stdout)[1]) >= 18
    assert catalog.server.written and catalog.contents() == before


@pytest.mark.slow
def test_it_removes_what_it_made_after_a_failure_too(catalog):
    before = catalog.contents()
    catalog.server.faults.append(lambda request: catalog.is_publishing(request) and Reply(400, {"message": "No"}))
    done = make_test_live(ONE_TEST, **catalog.variables)
    assert done.returncode != 0 and "1 failed" in done.stdout
    assert catalog.server.written and catalog.contents() == before


@pytest.mark.slow
def test_it_names_what_it_could_not_remove_and_removes_the_rest(request):
    catalog = DataHub(request)
    refusal = Reply(403, {"message": "No"})
    catalog.server.faults.append(
        lambda sent: sent.query.get("action") == "delete" and b":dataset:" in sent.body and refusal
    )
    done = make_test_live(ONE_TEST, **catalog.variables)
    (left,) = {urn for urn, _ in catalog.server.aspects if "catalog-sync-test" in urn}
    assert done.returncode != 0 and "remove them by hand" in done.stdout and left in done.stdout


@pytest.mark.slow
def test_the_records_property_stays_where_real_tables_use_it(request):
    catalog = OpenMetadata(request)
    catalog.server.define(RECORD_PROPERTY, "string")
    before = catalog.contents()
    assert make_test_live(ONE_TEST, **catalog.variables).returncode == 0
    assert catalog.contents() == before


def test_only_the_named_host_may_be_reached(outside_attempts, monkeypatch):
    """This only raises Python's audit events, and opens no connection."""
    monkeypatch.setenv("OUTSIDE_ALLOWED", "catalog.example")
    sys.audit("socket.getaddrinfo", "catalog.example", 443, 0, 0, 0)
    with pytest.raises(ConnectionRefusedError):
        sys.audit("socket.getaddrinfo", "other.example", 443, 0, 0, 0)
    assert outside_attempts.read_text() == "other.example\n"
    outside_attempts.write_text("")
