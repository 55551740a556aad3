"""Set, clear and keep, through the command and the HTTP stand-ins."""

import pytest

from project import KEEP, RECORD_ASPECT, tags, terms, urn

CITY = "[version=2.0].[type=struct].[type=struct].billing.[type=string].city"


def test_a_table_never_edited_gets_one_valid_entry(project, gms, orders):
    project.model("shop.orders", "Orders.", {"EMAIL": "Where receipts go."})
    assert project.cli("run").outcomes == {"orders": "changed"}
    assert gms.entries(orders) == {"email": {"fieldPath": "email", "description": "Where receipts go."}}
    assert gms.description(orders) == "Orders."
    for aspect in ("editableSchemaMetadata", "editableDatasetProperties"):
        assert gms.get(orders, aspect)["lastModified"]["actor"] == "urn:li:corpuser:datahub-ci"


def test_the_actor_is_configurable(project, gms, orders):
    project.write("datasets.yml", "actor: urn:li:corpuser:robot\ndirectories: [dw1]")
    project.model("shop.orders", "Orders.")
    project.cli("run")
    assert gms.get(orders, "editableDatasetProperties")["lastModified"]["actor"] == "urn:li:corpuser:robot"


def test_tags_terms_other_columns_and_unknown_fields_survive(project, gms, orders):
    gms.edit_column(orders, "email", description="B", globalTags=tags("pii"), glossaryTerms=terms("Email"), later=[1])
    gms.edit_column(orders, "note", description="From the UI")
    gms.edit_column(orders, "dropped_long_ago", description="History")
    gms.put(orders, "editableSchemaMetadata", {**gms.get(orders, "editableSchemaMetadata"), "later": {"a": 1}})
    gms.put(orders, "editableDatasetProperties", {"name": "Display name", "later": True})
    before = gms.entries(orders)
    project.model("shop.orders", "Orders.", {"email": "C", "note": KEEP})
    project.cli("run")
    assert gms.entries(orders) == {**before, "email": {**before["email"], "description": "C"}}
    assert gms.get(orders, "editableSchemaMetadata")["later"] == {"a": 1}
    assert gms.get(orders, "editableDatasetProperties").items() >= {"name": "Display name", "later": True}.items()


def test_replacing_says_whose_text_it_was_and_removing_the_key_writes_nothing(project, gms, orders):
    gms.edit_column(orders, "email", description="B")
    project.model("shop.orders", columns={"email": "C"})
    (change,) = project.cli("plan").changes()
    assert (change["old"], change["new"], change["destructive"]) == ("B", "C", True)
    assert "edited by steward" in change["note"]
    project.cli("run")
    project.commit()

    project.model("shop.orders", columns={"email": "D"})
    assert project.cli("plan").changes()[0]["note"] == ""

    gms.written.clear()
    project.model("shop.orders", columns={"email": KEEP})
    kept = project.cli("run", "--base", "HEAD").problem("description-kept")
    assert '"C"' in kept["message"] and 'description: ""' in kept["fix"]
    assert gms.written == []


@pytest.mark.parametrize("blank", ["", "  \n"])
def test_clearing_stores_empty_text_and_says_what_readers_see(project, gms, orders, blank):
    gms.edit_column(orders, "email", description="B", globalTags=tags("pii"))
    gms.put(orders, "editableDatasetProperties", {"description": "B"})
    project.model("shop.orders", blank, {"email": blank})
    table, column = project.cli("run").changes()
    assert table["note"].endswith("""readers see the warehouse's comment "Ingested text\"""")
    assert "readers see no description" in column["note"]
    assert gms.description(orders) == ""
    assert gms.entries(orders)["email"] == {"fieldPath": "email", "description": "", "globalTags": tags("pii")}
    gms.written.clear()
    assert project.cli("run").outcomes == {"orders": "unchanged"}
    assert gms.written == []


def test_outer_whitespace_is_neither_stored_nor_compared(project, gms, orders):
    gms.edit_column(orders, "email", description=" Same\n")
    project.model("shop.orders", "\n Two\n\n  lines \n", {"email": "Same  "})
    project.cli("run")
    assert gms.written == [(orders, "editableDatasetProperties"), (orders, RECORD_ASPECT)]
    assert gms.description(orders) == "Two\n\n  lines"


def test_any_text_arrives_whole(project, gms, orders):
    long = '한글 🎉 <b>${HOME}</b> {{ x }} \\n "q" | a: b # c\n' * 400 + "end"
    project.model("shop.orders", long, {"email": "é" * 1025})
    project.cli("run")
    assert (gms.description(orders), gms.shown(orders)["email"]) == (long, "é" * 1025)


def test_nested_fields_get_the_stored_paths(project, gms, bigquery):
    place = {"City": "STRING"}
    bigquery.add(
        "shop.orders", {"Billing": place, "shipping": place, "items": [{"sku": "STRING"}], "labels": ["STRING"]}
    )
    texts = {"billing.city": "1", "shipping.city": "2", "items.sku": "3", "labels": "4", "billing": "5"}
    project.model("shop.orders", columns=texts)
    project.cli("run")
    assert {name: text for name, text in gms.shown(urn("shop.orders")).items() if text} == texts
    assert len(gms.entries(urn("shop.orders"))) == 5


def test_an_older_scripts_entry_is_moved_whole(project, gms, orders):
    gms.edit_column(orders, "billing.city", description="Old", globalTags=tags("geo"), later=1)
    project.model("shop.orders", columns={"billing.city": KEEP})
    assert [change["action"] for change in project.cli("run").changes()] == ["move"]
    assert gms.entries(orders) == {
        CITY: {"fieldPath": CITY, "description": "Old", "globalTags": tags("geo"), "later": 1}
    }


def test_two_entries_for_a_column_are_united(project, gms, orders):
    gms.edit_column(orders, "Billing.City", description="Script's", globalTags=tags("a", "b"), glossaryTerms=terms("T"))
    gms.edit_column(orders, CITY, description="Steward's", globalTags=tags("b", "c"))
    project.model("shop.orders", columns={"billing.city": "New"})
    assert {change["old"] for change in project.cli("run").changes("description")} == {"Script's", "Steward's"}
    united = {"fieldPath": CITY, "description": "New", "globalTags": tags("b", "c", "a"), "glossaryTerms": terms("T")}
    assert gms.entries(orders) == {CITY: united}


def test_two_texts_are_not_united_while_the_sidecar_gives_none(project, gms, orders):
    gms.edit_column(orders, "billing.city", description="One")
    gms.edit_column(orders, CITY, description="Two")
    project.model("shop.orders", columns={"billing.city": KEEP})
    assert '"One"' in project.cli("run").problem("outdated-entry")["message"]
    assert gms.written == []


def test_a_type_change_carries_named_columns_and_warns_of_the_others(project, gms, bigquery, orders):
    old_zip = gms.fields(orders)["billing.zip"]["fieldPath"]
    gms.edit_column(orders, old_zip, description="Postcode", globalTags=tags("pii"))
    gms.edit_column(orders, CITY, description="Town")
    bigquery.add("shop.orders", {"billing": {"city": "BYTES", "zip": "STRING"}})
    project.model("shop.orders", columns={"billing.zip": KEEP})
    assert "billing.city" in project.cli("run").problem("outdated-entry")["message"]
    new_zip = gms.fields(orders)["billing.zip"]["fieldPath"]
    assert gms.entries(orders).keys() == {CITY, new_zip} and new_zip != old_zip
    assert gms.entries(orders)[new_zip] == {"fieldPath": new_zip, "description": "Postcode", "globalTags": tags("pii")}


def test_a_name_that_matches_two_fields_is_not_guessed(project, gms, orders):
    schema = gms.get(orders, "schemaMetadata")
    schema["fields"].append({**schema["fields"][0], "fieldPath": "ID"})
    gms.put(orders, "schemaMetadata", schema)
    project.model("shop.orders", columns={"Id": "Which?"})
    assert project.cli("run", "--base", "HEAD", expect=1).rules == ["ambiguous-column"]
    assert gms.written == []


def test_past_max_clears_only_the_clears_wait_for_force(project, gms, bigquery):
    columns = {f"c{number}": "STRING" for number in range(26)}
    for name in ("shop.a", "shop.b"):
        bigquery.add(name, columns)
        project.model(name, columns=dict.fromkeys(columns, "Text"))
    project.cli("run")
    project.model("shop.a", "Goes ahead", dict.fromkeys(columns, ""))
    project.model("shop.b", columns={**dict.fromkeys(columns, ""), "c0": "Changed"})

    held = project.cli("run", expect=1)
    assert "51" in held.problem("too-many-clears")["message"]
    assert held.outcomes == {"a": "held", "b": "held"}
    assert set(gms.shown(urn("shop.a")).values()) == {"Text"}
    assert (gms.description(urn("shop.a")), gms.shown(urn("shop.b"))["c0"]) == ("Goes ahead", "Changed")

    project.cli("run", "--force")
    assert set(gms.shown(urn("shop.a")).values()) == {""}
    project.cli("run")  # clears that are done no longer count


def test_max_clears_is_configurable_and_inclusive(project, gms, orders):
    project.model("shop.orders", columns={"email": ""})  # hides BigQuery's comment
    project.write("datasets.yml", "max_clears: 0\ndirectories: [dw1]")
    project.cli("run", expect=1)
    project.write("datasets.yml", "max_clears: 1\ndirectories: [dw1]")
    project.cli("run")
    assert gms.shown(orders)["email"] == ""


@pytest.mark.parametrize(("primary", "outcome"), [(False, "hidden"), (True, "changed")])
def test_text_behind_a_primary_dbt_sibling_is_reported_as_hidden(project, gms, orders, primary, outcome):
    dbt = orders.replace("bigquery", "dbt")
    gms.put(orders, "siblings", {"siblings": [dbt], "primary": primary})
    ingested = [{"fieldPath": name, "description": "From the dbt project"} for name in ("email", "id", "note")]
    gms.put(dbt, "schemaMetadata", {"fields": ingested})
    gms.put(dbt, "datasetProperties", {"description": "From the dbt project"})
    gms.edit_column(dbt, "email", description="dbt's")
    gms.edit_column(dbt, "id", description="")
    project.model("shop.orders", "Orders.", {"email": "Ours", "id": "Visible"})
    result = project.cli("run")
    assert result.outcomes == {"orders": outcome}
    assert result.rules == ([] if primary else ["hidden-by-sibling"])
    shown = {column["name"]: column["description"] for column in project.cli("show", "orders").json["columns"]}
    assert (shown["email"], shown["id"]) == ("Ours" if primary else "dbt's", "Visible")
    assert shown["note"] == ("" if primary else "From the dbt project")


def test_a_second_run_writes_nothing(project, gms, bigquery, orders):
    bigquery.add("shop.recent", {"id": "INTEGER"}, view="SELECT id FROM shop.orders")
    project.model("shop.recent", "A view.", {"id": "Key"})
    project.model("shop.orders", "Orders.", {"billing.city": "Town", "note": ""})
    project.cli("run")
    gms.written.clear()
    assert "No changes." in project.text("run").stdout
    assert gms.written == []


def test_moving_a_cleared_entry_over_a_comment_is_marked_as_a_loss(project, gms, orders):
    gms.edit_column(orders, "EMAIL", description="")
    (change,) = project.cli("plan", project.model("shop.orders", columns={"email": KEEP})).changes()
    assert (change["action"], change["destructive"]) == ("move", True)
