"""Each fault, at each request of a run. A seed decides whether it lasts, and which kind of run comes next.

BigQuery's faults last for one request, and leave out the time-out and those about writes. With OpenMetadata, a
fault in reads is tried at every ninth request, unless `EVERY_REQUEST=1` is set.
"""

import json
import os
import random
import shutil
import time
from copy import deepcopy
from itertools import chain, count
from urllib.parse import urlencode

import pytest

import forked
from project import tags, urn
from standins import gms as gms_standin
from standins import openmetadata as openmetadata_standin
from standins.gms import refusal
from standins.http import HANG_UP, Reply, Service
from standins.openmetadata import columns_of, label

CI_KEY = "firewall-key-0123"
TIMEOUT = 0.4
ORDERS, ITEMS, REFUNDS = map(urn, ("shop.orders", "shop.items", "shop.refunds"))
WANTED = {
    ORDERS: ("Orders", {"id": "New key", "email": "", "added": "Added", "billing.city": "City"}),
    ITEMS: ("Items", {"sku": "New code"}),
    REFUNDS: ("Refunds", {"id": "Key"}),
}


class InDataHub:
    """What people have entered in the catalog, and what its readers see."""

    fixture, token, is_write = "gms", gms_standin.TOKEN, staticmethod(gms_standin.is_write)

    def __init__(self, gms):
        self.server = gms

    def requests(self, fault, rng):
        return count()

    def prepare(self):
        self.server.put("urn:li:tag:ours", "tagProperties", {"name": "ours"})
        for table in (ORDERS, ITEMS):
            self.server.edit_column(table, "note", description="From the UI", globalTags=tags("theirs"))
            self.server.put(table, "globalTags", tags("theirs"))
            self._amend(table, "editableDatasetProperties", name="Display name")
            self._amend(table, "datasetProperties", customProperties={"daily": "run"})

    def edit(self, table):
        self.server.edit_column(table, "note", description="Just edited")
        self._amend(table, "editableDatasetProperties", name="Just renamed")
        self._amend(table, "globalTags", tags=self.server.get(table, "globalTags")["tags"] + tags("late")["tags"])

    def _amend(self, table, aspect, **fields):
        self.server.put(table, aspect, {**(self.server.get(table, aspect) or {}), **fields})

    def snapshot(self):
        return dict(self.server.aspects), dict(self.server.versions)

    def restore(self, snapshot):
        self.server.aspects, self.server.versions = map(dict, snapshot)

    def texts(self, table):
        shown = self.server.shown(table) if self.server.get(table, "schemaMetadata") else {}
        return {None: self.server.description(table), **shown}

    def tags(self, table):
        return {tag["tag"].removeprefix("urn:li:tag:") for tag in self.server.get(table, "globalTags")["tags"]}

    def check_the_rest(self, table, display_name):
        assert self.server.entries(table)["note"]["globalTags"] == tags("theirs")
        assert self.server.get(table, "editableDatasetProperties")["name"] == display_name
        assert self.server.get(table, "datasetProperties")["customProperties"]["daily"] == "run"


class InOpenMetadata:
    fixture, token, is_write = "openmetadata", openmetadata_standin.TOKEN, staticmethod(openmetadata_standin.is_write)

    def __init__(self, server):
        self.server = server

    def requests(self, fault, rng):
        """A run makes about 40, one for each table and step. Unless EVERY_REQUEST is set, a seed picks among them."""
        step = 1 if os.environ.get("EVERY_REQUEST") or not fault.on_reads else 9
        return chain([0], count(rng.randrange(step) + 1, step))

    def prepare(self):
        self.server.add("classifications", "Shop", description="")
        for name in ("ours", "theirs", "late"):
            self.server.add("tags", name, classification="Shop", description="")
        self.server.define("daily", "string")
        for name in map(self._name, (ORDERS, ITEMS)):
            self.server.edit(name, "note", description="From the UI", tags=[label("Shop.theirs")])
            self.server.edit(name, tags=[label("Shop.theirs")], displayName="Display name", extension={"daily": "run"})

    def edit(self, table):
        """Until a run writes, these are folded into the steward's last version, so only `updatedAt` shows them."""
        labels = [*self.server.stored(name := self._name(table))["tags"], label("Shop.late")]
        self.server.edit(name, "note", description="Just edited")
        self.server.edit(name, displayName="Just renamed", tags=labels)

    def _name(self, table):
        return table.split(",")[1].removeprefix("my-project.")

    def snapshot(self):
        return deepcopy((self.server.entities, self.server.history))

    def restore(self, snapshot):
        self.server.entities, self.server.history = deepcopy(snapshot)

    def texts(self, table):
        stored = self.server.stored(self._name(table)) or {}
        return {name: holder.get("description") or "" for name, holder in {None: stored, **columns_of(stored)}.items()}

    def tags(self, table):
        return {tag["tagFQN"].removeprefix("Shop.") for tag in self.server.stored(self._name(table))["tags"]}

    def check_the_rest(self, table, display_name):
        stored = self.server.stored(self._name(table))
        assert [tag["tagFQN"] for tag in columns_of(stored)["note"]["tags"]] == ["Shop.theirs"]
        assert (stored["displayName"], stored["extension"]["daily"]) == (display_name, "run")


class Scene:
    """A merge with a changed schema, a changed text and a new table, in a catalog that people have edited."""

    def __init__(self, project, catalog, bigquery, tmp_path):
        self.project, self.catalog, self.tmp_path = project, catalog, tmp_path
        project.template(sink={"timeout_sec": "${TIMEOUT:-30}", "retry_max_times": 1})
        columns = {"id": "INTEGER", "email": "STRING", "note": "STRING", "billing": {"city": "STRING"}}
        bigquery.add("shop.orders", columns)
        bigquery.add("shop.items", {"sku": "STRING", "note": "STRING"})
        project.model("shop.orders", "Old", {"id": "Old key", "email": "Old address"})
        project.model("shop.items", "Items", {"sku": "Old code"})
        project.commit()
        project.cli("run")
        catalog.prepare()

        bigquery.add("shop.orders", columns | {"added": "DATE"})
        bigquery.add("shop.refunds", {"id": "INTEGER"})
        project.model("shop.orders", *WANTED[ORDERS], sql="SELECT 2", tags=["ours"])
        project.model("shop.items", *WANTED[ITEMS])
        project.model("shop.refunds", *WANTED[REFUNDS])
        project.commit()
        self.other_clone = shutil.copytree(project.root, tmp_path / "other")
        self._before = catalog.snapshot()
        self.warehouse = Service()
        self.warehouse.handle = lambda request: Reply(
            *bigquery.respond(
                request.method,
                request.path,
                request.json if request.body[:1] == b"{" else {},
                query=urlencode(request.query),
            )
        )
        self.process, self.is_edited, self.is_nested = None, False, False

    def run(self, *selector, folder=None, **variables):
        """Its exit code, its report, and all that it printed or saved."""
        folder = folder or self.project.root
        output = self.tmp_path / f"{folder.name}.txt"
        variables |= {"BIGQUERY_EMULATOR_HOST": self.warehouse.url, "DATAHUB_CI_KEY": CI_KEY}
        self.process = process = forked.start(folder, output, "run", "--verbose", *selector, **variables)
        process.join()
        files = [output, *(file for file in folder.glob(".catalog-sync/**/*") if file.is_file())]
        report = json.loads((folder / ".catalog-sync/report.json").read_text())
        return process.exitcode, report, "".join(file.read_text() for file in files)

    def disturbed(self, fault, service, at, lasts, **variables):
        """None if the run had no such request."""
        self.catalog.restore(self._before)
        self.is_edited, numbers = False, count()
        shutil.rmtree(self.project.root / ".catalog-sync")

        def inject(request):
            number = -1 if self.is_nested or not (fault.on_reads or self.catalog.is_write(request)) else next(numbers)
            return fault.act(self, service, request) if number == at or (lasts and number > at) else None

        service.faults.append(inject)
        result = self.run("--base", "HEAD~", **variables)
        service.faults.clear()
        return result if next(numbers) > at else None

    def in_sync(self, table):
        text, columns = WANTED[table]
        is_tagged = table != ORDERS or "ours" in self.catalog.tags(table)
        return {None: text, **columns}.items() <= self.catalog.texts(table).items() and is_tagged

    def check_foreign_values(self):
        for table in (ORDERS, ITEMS):
            assert self.catalog.texts(table)["note"] == ("Just edited" if self.is_edited else "From the UI")
            assert self.catalog.tags(table) >= {"theirs", *["late"] * self.is_edited}
            self.catalog.check_the_rest(table, "Just renamed" if self.is_edited else "Display name")

    def check_claims(self, code, report):
        assert report["exit_code"] == (None if code < 0 else code)
        for table in report["tables"]:
            if code == 0 or table["outcome"] in ("changed", "unchanged"):
                assert self.in_sync(table["urn"])
            for change in (change for change in table["changes"] if change["kind"] == "description"):
                assert self.catalog.texts(table["urn"])[change["column"]] == change["new"]
        assert len(report["tables"]) == len(WANTED)


class Fault:
    def __init__(self, act, cause=None, on_reads=True, in_bigquery=True):
        """`cause` is in the message if the run fails. With none, it must succeed or be killed."""
        self.act, self.cause, self.on_reads, self.in_bigquery = act, cause, on_reads, in_bigquery


def answer(status):
    return lambda scene, service, request: refusal(status, f"Refused with {status}: {request.headers}")


def time_out(scene, service, request):
    time.sleep(TIMEOUT + 0.1)
    return HANG_UP


def lose_reply(scene, service, request):
    service.handle(request)
    return HANG_UP


def edit(scene, service, request):
    scene.is_edited = True
    for table in (ORDERS, ITEMS):
        scene.catalog.edit(table)


def run_another(scene, service, request):
    scene.is_nested = True
    scene.other_code = scene.run("--base", "HEAD~", folder=scene.other_clone)[0]
    scene.is_nested = False


def kill(scene, service, request):
    scene.process.kill()
    return lose_reply(scene, service, request)


FAULTS = {
    "429": Fault(answer(429), "429"),
    "500": Fault(answer(500), "500"),
    "time-out": Fault(time_out, "timed out", in_bigquery=False),  # where it is the same as a lost reply, after 25 s
    "lost reply": Fault(lose_reply, "closed connection"),
    "200 that stored nothing": Fault(lambda *_: Reply(200, {"value": "success"}), "reads back", False, False),
    "firewall's 403": Fault(lambda *_: Reply(403, "<html>403 Forbidden</html>"), "403"),
    "firewall's 200": Fault(lambda *_: Reply(200, "<html>Sign in</html>"), "web page"),
    "expired token": Fault(answer(401), "401"),
    "edit in the UI": Fault(edit, in_bigquery=False),
    "second run": Fault(run_another, in_bigquery=False),
    "killed": Fault(kill),
}


@pytest.fixture
def scene(request, service, project, bigquery, tmp_path):
    catalog = InOpenMetadata if service == "openmetadata" else InDataHub
    scene = Scene(project, catalog(request.getfixturevalue(catalog.fixture)), bigquery, tmp_path)
    yield scene
    scene.warehouse.close()


def cases():
    quick = [("200 that stored nothing", "gms"), ("edit in the UI", "openmetadata")]
    for service in ("gms", "openmetadata", "warehouse"):
        for name, fault in FAULTS.items():
            if service != "warehouse" or fault.in_bigquery:
                yield pytest.param(name, service, marks=() if (name, service) in quick else pytest.mark.slow)


@pytest.mark.parametrize(("name", "service"), list(cases()))
def test_a_fault_at_any_request(scene, name, service):
    fault, rng, codes = FAULTS[name], random.Random(name), []
    variables = dict.fromkeys(["TIMEOUT", "OPENMETADATA_TIMEOUT"] * (name == "time-out"), str(TIMEOUT))
    server = scene.warehouse if service == "warehouse" else scene.catalog.server
    for at in scene.catalog.requests(fault, rng):
        # Google's client would retry a lasting fault for minutes.
        lasts = bool(fault.cause) and service != "warehouse" and (at == 0 or rng.random() < 0.5)
        print("request", at, "and those after it" * lasts)
        if not (result := scene.disturbed(fault, server, at, lasts, **variables)):
            break
        code, report, everything = result
        codes.append(code)
        scene.check_foreign_values()
        scene.check_claims(code, report)
        assert scene.catalog.token not in everything and CI_KEY not in everything
        assert "Unexpected failure" not in everything and getattr(scene, "other_code", 0) == 0
        errors = [problem["message"] for problem in report["problems"] if problem["level"] == "error"]
        assert code in (0, -9) or (code == 3 and fault.cause and fault.cause in " ".join(errors)), errors
        if code:
            scene.project.cli("run", *rng.choice([["--catch-up"], ["--base", "HEAD~"]]))
            assert all(map(scene.in_sync, WANTED))
            scene.check_foreign_values()
    assert len(codes) >= 2 and (any(codes) or not fault.cause or service == "warehouse")


def test_a_job_that_is_cancelled_while_the_source_runs_ends_with_a_report(project, gms, bigquery, tmp_path):
    project.config(schemas_from="queries")
    project.template(max_threads_dataset_parallelism=2)
    for number in range(60):
        bigquery.add(f"d{number % 6}.t{number}", {"id": "INTEGER"})
        project.model(f"d{number % 6}.t{number}")
    jobs = count()
    bigquery.faults.append(lambda method, path: path.endswith("/jobs") and next(jobs) == 2 and process.terminate())
    process = forked.start(project.root, tmp_path / "output.txt", "run")
    process.join(30)
    process.kill()
    assert (process.exitcode, project.saved("report.json")["exit_code"], gms.written) == (130, 130, [])
