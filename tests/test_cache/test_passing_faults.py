"""A table for which a run could not do all its work is not remembered, even if that run said nothing of it."""

import pytest

from catalog_sync.pipeline.settled.tables import Settled
from catalog_sync.templates.bounded import OverLimit, TemplateRunner
from standins.gms import refusal
from weeks.commits import Slot

from .runs import changed

ALL = ("orders", "report", "users")
pytestmark = [pytest.mark.usefixtures("shop"), pytest.mark.parametrize("ui", ["datahub"], indirect=True)]


@pytest.fixture
def refuse(gms, monkeypatch):
    """Gives a function after which DataHub refuses the requests that hold a text, until a run has done its work."""
    remember = Settled.remember
    monkeypatch.setattr(Settled, "remember", lambda *given: gms.faults.clear() or remember(*given))
    return lambda text: gms.faults.append(lambda request: refusal(400, "Not now.") if text in request.body else None)


def test_an_input_that_could_not_be_read(project, ui, runs, refuse):
    project.config(lineage=True)
    project.model("shop.users", sql="SELECT * FROM shop.visits")
    ui.ingest("visits", ["id"])
    runs.settle("users")
    ui.ingest("visits", ["id", "email"])
    project.model("shop.users", sql="SELECT * FROM shop.visits", description="Users.")
    refuse(b"shop.visits")
    project.commit()
    assert not changed(project.cli("plan", "--catch-up"))
    assert changed(runs.plan()) == {"users"}


def test_removed_data_tests_that_could_not_be_listed(project, runs, refuse):
    project.model("shop.users", columns={"id": {"tests": ["unique"]}}, sql=None)
    runs.settle(*ALL)
    project.model("shop.users", sql=None)
    project.config(lineage=True)
    project.commit()
    refuse(b"ASSERTION")
    assert project.cli("plan", "--catch-up").rules == ["tests-not-retired"]
    assert [change["action"] for change in runs.plan().changes("test")] == ["remove"]


def test_versions_that_could_not_be_read(project, ui, runs, refuse):
    project.config(vocabulary={"groups": ["sales"]})
    project.model("shop.users", owners=["sales"], sql=None)
    runs.settle(*ALL)
    ui.edit(Slot("users", "", "owners", "sales"), True)  # this saves it again, without our mark
    project.model("shop.users", owners=[], sql=None)
    project.commit()
    refuse(b"If-Version-Match")
    assert not changed(project.cli("plan", "--catch-up"))
    assert changed(runs.plan()) == {"users"}


def test_a_template_that_took_too_long_on_a_busy_machine(project, ui, runs, monkeypatch):
    def give_up(*given, **more):
        raise OverLimit("its template takes too long")

    project.config(lineage=True)
    project.model("shop.users", sql="SELECT * FROM shop.{{ 'visits' }}")
    ui.ingest("visits", ["id"])
    runs.settle("users")
    ui.ingest("visits", ["id", "email"])
    with monkeypatch.context() as patch:
        patch.setattr(TemplateRunner, "run", give_up)
        assert not changed(project.cli("plan", "--catch-up"))
    assert changed(runs.plan()) == {"users"}
