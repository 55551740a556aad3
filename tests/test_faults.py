"""Each fault, at each request of a run. A seed decides whether it lasts, and which kind of run comes next."""

import json
import random
import shutil
import time
from itertools import count

import pytest

import forked
from project import tags, urn
from standins.gms import TOKEN, is_write, refusal
from standins.http import HANG_UP, Reply, Service

CI_KEY = "firewall-key-0123"
TIMEOUT = 0.4
ORDERS, ITEMS, REFUNDS = map(urn, ("shop.orders", "shop.items", "shop.refunds"))
WANTED = {
    ORDERS: ("Orders", {"id": "New key", "email": "", "added": "Added", "billing.city": "City"}),
    ITEMS: ("Items", {"sku": "New code"}),
    REFUNDS: ("Refunds", {"id": "Key"}),
}


class Scene:
    """A merge with a changed schema, a changed text and a new table, in a catalog that people have edited."""

    def __init__(self, project, gms, bigquery, tmp_path):
        self.project, self.gms, self.tmp_path = project, gms, tmp_path
        project.template(sink={"timeout_sec": "${TIMEOUT:-30}", "retry_max_times": 1})
        columns = {"id": "INTEGER", "email": "STRING", "note": "STRING", "billing": {"city": "STRING"}}
        bigquery.add("shop.orders", columns)
        bigquery.add("shop.items", {"sku": "STRING", "note": "STRING"})
        project.model("shop.orders", "Old", {"id": "Old key", "email": "Old address"})
        project.model("shop.items", "Items", {"sku": "Old code"})
        project.commit()
        project.cli("run")
        gms.put("urn:li:tag:ours", "tagProperties", {"name": "ours"})
        for table in (ORDERS, ITEMS):
            gms.edit_column(table, "note", description="From the UI", globalTags=tags("theirs"))
            gms.put(table, "globalTags", tags("theirs"))
            self.amend(table, "editableDatasetProperties", name="Display name")
            self.amend(table, "datasetProperties", customProperties={"daily": "run"})

        bigquery.add("shop.orders", columns | {"added": "DATE"})
        bigquery.add("shop.refunds", {"id": "INTEGER"})
        project.model("shop.orders", *WANTED[ORDERS], sql="SELECT 2", tags=["ours"])
        project.model("shop.items", *WANTED[ITEMS])
        project.model("shop.refunds", *WANTED[REFUNDS])
        project.commit()
        self.other_clone = shutil.copytree(project.root, tmp_path / "other")
        self._before = dict(gms.aspects), dict(gms.versions)
        self.warehouse = Service()
        self.warehouse.handle = lambda request: Reply(
            *bigquery.respond(request.method, request.path, request.json if request.body[:1] == b"{" else {})
        )
        self.process, self.is_edited, self.is_nested = None, False, False

    def amend(self, table, aspect, **fields):
        self.gms.put(table, aspect, {**(self.gms.get(table, aspect) or {}), **fields})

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
        self.gms.aspects, self.gms.versions = map(dict, self._before)
        self.is_edited, numbers = False, count()
        shutil.rmtree(self.project.root / ".catalog-sync")

        def inject(request):
            number = -1 if self.is_nested or not fault.applies(request) else next(numbers)
            return fault.act(self, service, request) if number == at or (lasts and number > at) else None

        service.faults.append(inject)
        result = self.run("--base", "HEAD~", **variables)
        service.faults.clear()
        return result if next(numbers) > at else None

    def in_sync(self, table):
        text, columns = WANTED[table]
        shown = self.gms.shown(table) if self.gms.get(table, "schemaMetadata") else {}
        is_tagged = table != ORDERS or "tag:ours" in str(self.gms.get(table, "globalTags"))
        return self.gms.description(table) == text and columns.items() <= shown.items() and is_tagged

    def check_foreign_values(self):
        for table in (ORDERS, ITEMS):
            note = self.gms.entries(table)["note"]
            assert note["description"] == ("Just edited" if self.is_edited else "From the UI")
            assert note["globalTags"] == tags("theirs") and self.gms.fields(table)["note"]
            labels = {one["tag"] for one in self.gms.get(table, "globalTags")["tags"]}
            assert labels >= {"urn:li:tag:theirs", *["urn:li:tag:late"] * self.is_edited}
            name = self.gms.get(table, "editableDatasetProperties")["name"]
            assert name == ("Just renamed" if self.is_edited else "Display name")
            assert self.gms.get(table, "datasetProperties")["customProperties"]["daily"] == "run"

    def check_claims(self, code, report):
        assert report["exit_code"] == (None if code < 0 else code)
        for table in report["tables"]:
            if code == 0 or table["outcome"] in ("changed", "unchanged"):
                assert self.in_sync(table["urn"])
            for change in (one for one in table["changes"] if one["kind"] == "description"):
                column = change["column"]
                now = self.gms.shown(table["urn"])[column] if column else self.gms.description(table["urn"])
                assert now == change["new"]
        assert len(report["tables"]) == len(WANTED)


class Fault:
    def __init__(self, act, cause=None, applies=lambda request: True, in_bigquery=True):
        """`cause` is in the message if the run fails. With none, it must succeed or be killed."""
        self.act, self.cause, self.applies, self.in_bigquery = act, cause, applies, in_bigquery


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
        scene.gms.edit_column(table, "note", description="Just edited")
        scene.amend(table, "editableDatasetProperties", name="Just renamed")
        scene.amend(table, "globalTags", tags=scene.gms.get(table, "globalTags")["tags"] + tags("late")["tags"])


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
    "200 that stored nothing": Fault(lambda *_: Reply(200, {"value": "success"}), "reads back", is_write, False),
    "firewall's 403": Fault(lambda *_: Reply(403, "<html>403 Forbidden</html>"), "403"),
    "firewall's 200": Fault(lambda *_: Reply(200, "<html>Sign in</html>"), "web page"),
    "expired token": Fault(answer(401), "401"),
    "edit in the UI": Fault(edit, in_bigquery=False),
    "second run": Fault(run_another, in_bigquery=False),
    "killed": Fault(kill),
}


@pytest.fixture
def scene(project, gms, bigquery, tmp_path):
    scene = Scene(project, gms, bigquery, tmp_path)
    yield scene
    scene.warehouse.close()


@pytest.mark.parametrize(
    ("name", "service"),
    [(name, "gms") for name in FAULTS] + [(name, "warehouse") for name in FAULTS if FAULTS[name].in_bigquery],
)
def test_a_fault_at_any_request(scene, name, service):
    fault, rng, codes = FAULTS[name], random.Random(name), []
    variables = {"TIMEOUT": str(TIMEOUT)} if name == "time-out" else {}
    for at in count():
        # Google's client would retry a lasting fault for minutes.
        lasts = bool(fault.cause) and service == "gms" and (at == 0 or rng.random() < 0.5)
        print("request", at, "and those after it" * lasts)
        if not (result := scene.disturbed(fault, getattr(scene, service), at, lasts, **variables)):
            break
        code, report, everything = result
        codes.append(code)
        scene.check_foreign_values()
        scene.check_claims(code, report)
        assert TOKEN not in everything and CI_KEY not in everything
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
