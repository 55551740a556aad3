"""The first runs in a catalog that a release without a record has published to."""

import pytest

from project import last_journal
from released import before_the_record as earlier
from weeks.commits import Slot
from weeks.datahub_ui import DataHubUi
from weeks.openmetadata_ui import OpenMetadataUi

LEFT = {"": "Theirs", "same": "Same", "edited": "Theirs", "skipped": "Skipped a", "both": "Theirs"}


class Upgrade:
    def __init__(self, project, ui, monkeypatch, release):
        self._project, self.ui, self._monkeypatch, self.release = project, ui, monkeypatch, release

    def commit(self, number):
        earlier.commit(self._project, self._monkeypatch, self.release, number)

    def texts(self):
        return {slot.column: text for slot, text in self.ui.read("sales").items() if slot.kind == "description"}

    def owners_and_domain(self):
        values = self.ui.read("sales")
        return [slot.entry for slot in values if slot.kind == "owners"], values[Slot("sales", "", "domain")]


@pytest.fixture(params=["0aa64bc datahub", "38c72b5 datahub", "38c72b5 openmetadata"])
def upgrade(request, project, bigquery, monkeypatch):
    """A steward has edited the table's text and two columns, and the run for the second commit was skipped."""
    release, catalog = request.param.split()
    bigquery.add("shop.sales", dict.fromkeys(earlier.COLUMNS, "STRING"))
    if catalog == "datahub":
        earlier.load_datahub(gms := request.getfixturevalue("gms"), release)
        gms.domain_associations, ui = "trimmed", DataHubUi(gms, "")
    else:
        earlier.load_openmetadata(server := request.getfixturevalue("openmetadata"), release)
        ui = OpenMetadataUi(server)
    upgrade = Upgrade(project, ui, monkeypatch, release)
    upgrade.commit(1)
    upgrade.commit(2)
    assert upgrade.texts() == LEFT
    return upgrade


def test_a_catch_up_publishes_what_was_skipped_and_keeps_every_edit(project, upgrade):
    planned = project.cli("plan", "--catch-up")
    result = project.cli("run", "--catch-up")
    assert result.changes() == planned.changes() and result.rules == ["drift"] * 3
    assert upgrade.texts() == LEFT | {"skipped": "Skipped b"} and upgrade.owners_and_domain() == (["b"], "b")
    assert ("Shop b" in [change["new"] for change in result.changes()]) == (upgrade.release != "0aa64bc")
    writes = upgrade.ui.writes()
    assert project.cli("run", "--catch-up").changes() == [] and upgrade.ui.writes() == writes


@pytest.mark.parametrize("after_a_catch_up", [False, True])
def test_a_bare_run_replaces_only_the_edit_of_a_value_that_git_has_changed(project, upgrade, after_a_catch_up):
    if after_a_catch_up:
        project.cli("run", "--catch-up")
    project.cli("run")
    assert upgrade.texts() == LEFT | {"skipped": "Skipped b", "both": "Both b"}


def test_where_the_stamped_commit_cannot_be_read_a_bare_run_replaces_no_edit(project, upgrade, tmp_path, monkeypatch):
    project.git("clone", "--depth=1", project.root.as_uri(), str(tmp_path / "shallow"))
    monkeypatch.chdir(tmp_path / "shallow")
    for _ in range(2):
        project.cli("run")
        assert [upgrade.texts()[column] for column in ("", "edited", "both")] == ["Theirs"] * 3
    monkeypatch.chdir(project.root)
    project.cli("run", "--base", "HEAD~")
    assert upgrade.texts() == LEFT | {"skipped": "Skipped b", "both": "Both b"}


def test_the_first_run_can_be_undone_and_its_commit_reverted(project, upgrade):
    project.cli("run", "--base", "HEAD~")
    project.cli("undo", last_journal(project))
    upgrade.commit(3)
    project.cli("run", "--base", "HEAD~", "--catch-up")
    assert upgrade.texts() == LEFT and upgrade.owners_and_domain() == (["a"], "a")


def test_importing_edits_takes_no_value_that_git_has_changed(project, upgrade):
    result = project.cli("import", "catalog", "--edits", "--dry-run")
    assert [edit["value"]["column"] for edit in result.json["edits"]] == [None]
    assert sorted(result.rules) == ["edit-conflict", "not-imported"]  # the second is for the shared text
