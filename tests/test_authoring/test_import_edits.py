"""`import datahub --edits`."""

import time

import pytest
import yaml

from project import tags, urn
from standins.gms import TOKEN

SIDECAR = "dags/sql/dw1/orders.yml"
EDITS = ("import", "datahub", "--edits")


def read(project):
    return yaml.safe_load((project.root / SIDECAR).read_text())


def publish(project, *arguments, **more):
    project.model("shop.orders", *arguments, **more)
    project.commit()
    project.cli("run")


def note(project):
    return read(project)["columns"][0]["description"]


def test_only_drift_is_taken_and_each_value_says_who_and_when(project, gms, bigquery, orders):
    bigquery.add("shop.other", {"id": "INTEGER"})
    other = project.model("shop.other")
    publish(project, "The user_id.", {"note": "Git's", "id": "Old"})
    (project.root / other).unlink()
    project.model("shop.orders", "The user_id.", {"note": "Git's", "id": "Not yet published"})
    project.commit()
    gms.put(urn("shop.other"), "editableDatasetProperties", {"description": "It has no sidecar"})
    gms.put(orders, "editableDatasetProperties", {"description": r"The user\_id."})
    gms.put(orders, "globalTags", tags("pii"))
    gms.edit_column(orders, "note", by="bob", description="A first try")
    gms.edit_column(orders, "note", by="ana", description="Ana's\n\ntext\n")
    gms.edit_column(orders, "email", by="bob", description="It has no key")
    expected = read(project)

    preview = project.text(*EDITS, "--dry-run").stdout
    assert "took my-project.shop.orders: description of note, edited by ana on 20" in preview
    assert read(project) == expected
    result = project.cli(*EDITS)
    expected["columns"][0]["description"] = "Ana's\n\ntext\n"
    assert read(project) == expected and project.git("status", "--short") == f"M {SIDECAR}" and result.rules == []
    (edit,) = result.json["edits"]
    assert (edit["table"], edit["location"]["path"]) == ("my-project.shop.orders", SIDECAR)
    assert edit["value"].items() >= {"kind": "description", "column": "note", "git": "Git's", "who": "ana"}.items()
    assert edit["value"]["when"] and result.json["files"][0].keys() == {"path", "created", "diff"}
    assert project.cli(*EDITS).json["files"] == []


@pytest.mark.parametrize(
    ("before", "stored", "after"),
    [
        (False, {"deprecated": True, "note": "No key"}, True),
        ({"note": "Old"}, {"deprecated": False, "note": ""}, False),
        ({"note": "Old"}, {"deprecated": True, "note": "New"}, {"note": "New"}),
    ],
)
def test_every_kind_of_single_value_is_taken(project, gms, orders, before, stored, after):
    definition = {"valueType": "urn:li:dataType:datahub.string", "entityTypes": ["urn:li:entityType:datahub.dataset"]}
    properties = {name: f"urn:li:structuredProperty:{name}" for name in ("classification", "io.acme.sla", "other")}
    for property_urn in properties.values():
        gms.put(property_urn, "propertyDefinition", definition)
    for name in ("sales", "finance"):
        gms.put(f"urn:li:domain:{name}", "domainProperties", {"name": name})
    publish(project, "Text", domain="sales", deprecated=before, classification="a", properties={"io.acme.sla": "b"})
    gms.put(orders, "editableDatasetProperties", {"description": "&nbsp;"})
    gms.put(orders, "domains", {"domains": ["urn:li:domain:finance"]})
    gms.put(orders, "deprecation", {**stored, "actor": "urn:li:corpuser:steward"})
    values = [{"propertyUrn": property_urn, "values": [{"string": "edited"}]} for property_urn in properties.values()]
    gms.put(orders, "structuredProperties", {"properties": values})

    assert project.cli(*EDITS).rules == []
    assert read(project)["table"] == {
        **{"dataset_id": "shop", "name": "orders", "description": "", "domain": "finance", "deprecated": after},
        **{"classification": "edited", "properties": {"io.acme.sla": "edited"}},
    }
    assert project.cli("plan").changes() == []


@pytest.mark.parametrize("story", ["git first", "edit first", "uncommitted", "reverted", "never published"])
def test_a_value_that_git_changed_too_is_a_conflict(project, gms, orders, story):
    def change():
        project.model("shop.orders", "Text", {"note": "The engineer's"})
        return story == "uncommitted" or project.commit()

    if story == "reverted":
        publish(project, "Text", {"note": "The engineer's"})
    publish(project, "Text", {"id" if story == "never published" else "note": "First"})
    if story != "edit first":
        change()
    gms.edit_column(orders, "note", by="ana", description="Ana's")
    gms.put(orders, "editableDatasetProperties", {"description": "Edited"})
    if story == "edit first":
        change()

    conflict = project.cli(*EDITS).problem("edit-conflict")
    assert conflict["value"].items() >= {"git": "The engineer's", "catalog": "Ana's", "who": "ana"}.items()
    assert "The engineer's" in conflict["message"] and "Ana's" in conflict["message"]
    assert (note(project), read(project)["table"]["description"]) == ("The engineer's", "Edited")


@pytest.mark.parametrize("is_edited", [True, False])
def test_published_text_that_was_never_committed_is_not_imported_and_nor_is_an_edit_of_it(
    project, gms, orders, is_edited
):
    publish(project, columns={"note": "First"})
    project.model("shop.orders", columns={"note": "A trial"})
    project.cli("run")
    project.git("restore", SIDECAR)
    if is_edited:
        gms.edit_column(orders, "note", description="Edited")
    assert project.cli(*EDITS).rules == ["edit-conflict"] * is_edited and note(project) == "First"


def test_an_edit_to_an_imported_edit_is_no_conflict(project, gms, orders):
    publish(project, columns={"note": "First"})
    for text in ("Second", "Third"):
        gms.edit_column(orders, "note", description=text)
        assert project.cli(*EDITS).rules == [] and note(project) == text
        project.commit()


def test_a_shallow_clone_does_not_take_older_text_for_an_edit(project, gms, orders, monkeypatch):
    for text in ("First", "Second"):
        publish(project, columns={"note": text})
    project.model("shop.orders", columns={"note": "First"})
    monkeypatch.setenv("GIT_COMMITTER_DATE", f"{int(time.time()) + 60} +0000")
    project.write(".git/shallow", project.commit() + "\n")
    assert project.cli(*EDITS).rules == [] and note(project) == "First"


@pytest.mark.parametrize("change", [None, "committed", "uncommitted"])
def test_where_the_catalog_has_forgotten_the_record_decides(project, gms, orders, change):
    publish(project, columns={"note": "First"})
    gms.edit_column(orders, "note", description="Edited")
    for number in range(21):
        gms.edit_column(orders, "email", description=str(number))
    project.model("shop.orders", "Another value", {"note": "Second" if change else "First"})
    if change != "uncommitted":
        project.commit()
    rules = project.cli(*EDITS).rules
    assert (rules, note(project)) == ((["edit-conflict"], "Second") if change else ([], "Edited"))


def test_drift_that_a_sidecar_cannot_take_is_listed(project, gms, orders):
    project.write("docs/shared.md", "{% docs key %}Shared{% enddocs %}")
    project.config(docs=["docs"])
    for name in ("a", "b"):
        gms.put(f"urn:li:domain:{name}", "domainProperties", {"name": name})
    publish(project, columns={"id": "{{ doc('key') }}", "note": "Text", "email": "Text"}, domain="a")
    for column, text in {"id": "Edited", "note": "{{ doc('key') }}", "email": f"Use {TOKEN}"}.items():
        gms.edit_column(orders, column, description=text)
    gms.put(orders, "domains", {"domains": ["urn:li:domain:a", "urn:li:domain:b"]})
    result = project.cli(*EDITS)
    assert result.rules == ["not-imported"] * 4 and result.json["files"] == [] and TOKEN not in result.stdout
    for problem, reason in zip(result.json["problems"], ("shared text", "same text", "secret", "several"), strict=True):
        assert reason in problem["message"] and f"catalog-sync run {SIDECAR}" in problem["fix"]


def test_drift_from_a_default_is_listed(project, gms, orders):
    gms.put(orders, "domains", {"domains": ["urn:li:domain:a"]})
    for name in ("a", "b"):
        gms.put(f"urn:li:domain:{name}", "domainProperties", {"name": name})
        project.config(directories=[{"path": "dw1", "defaults": {"domain": name}}])
        project.commit()
        project.cli("run")
    result = project.cli(*EDITS)
    assert result.problem("drift")["fix"] == "Give the right `domain` in the sidecar." and result.json["files"] == []


def test_options_that_take_more_than_drift_are_refused(project, orders):
    assert project.cli(*EDITS, "--include-ingested", expect=2).rules == ["usage"]


def test_merging_an_import_leaves_an_edit_that_was_made_since(project, gms, orders):
    publish(project, columns={"note": "Git's"})
    gms.edit_column(orders, "note", description="First edit")
    project.cli(*EDITS)
    gms.edit_column(orders, "note", description="Second edit")
    assert project.cli("run", "--base", "HEAD").outcomes == {"orders": "drift"}
    assert gms.shown(orders)["note"] == "Second edit"
    project.commit()
    project.cli(*EDITS)
    assert note(project) == "Second edit"


def test_a_revert_still_wins_over_an_edit(project, gms, orders):
    for text in ("First", "Second"):
        publish(project, columns={"note": text})
    gms.edit_column(orders, "note", description="Theirs")
    project.git("revert", "--no-edit", "HEAD")
    project.cli("run", "--base", "HEAD~")
    assert gms.shown(orders)["note"] == "First"


@pytest.mark.parametrize("paths", [(), ("datasets.yml",)])
def test_a_datasets_edit_goes_into_datasets_yml(project, gms, orders, paths):
    text = (
        "directories: [dw1]\ndatasets:\n  - {dataset_id: later}\n  - dataset_id: shop  # ours\n    description: Ours\n"
    )
    project.write("datasets.yml", text)
    publish(project)
    container = gms.get(orders, "container")["container"]
    gms.put(container, "editableContainerProperties", {"description": "Theirs"}, by="ana")
    assert [edit["value"]["who"] for edit in project.cli(*EDITS, *paths).json["edits"]] == ["ana"]
    assert (project.root / "datasets.yml").read_text() == text.replace("Ours", "Theirs")
