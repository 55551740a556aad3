"""`renamed_from` brings people's work along to a new name, once."""

from itertools import pairwise

import pytest

from project import domains, last_journal, tags, urn
from weeks.datahub_ui import DataHubUi

BEFORE = {"id": "INTEGER", "email": "STRING: A", "note": "STRING", "billing": {"city": "STRING", "zip": "INTEGER"}}
AFTER = {"id": "INTEGER", "address": "STRING", "note": "STRING", "payer": {"city": "STRING", "zip": "INTEGER"}}
SALES = urn("shop.sales")
RENAMED = {"address": {"renamed_from": "email"}, "payer": {"renamed_from": "billing"}}


@pytest.fixture
def edited(project, gms, orders, set_up_once):
    def publish():
        project.config(vocabulary={"tags": ["core"]})
        project.model(
            "shop.orders",
            "From Git",
            {"email": {"tags": ["core"]}, "note": "From Git"},
            "SELECT id, email, note FROM shop.raw",
        )
        project.commit()
        project.cli("run")

    set_up_once(publish)
    ours = gms.entries(orders)["email"]["globalTags"]["tags"]
    gms.edit_column(orders, "email", description="Checked", globalTags={"tags": ours + tags("pii")["tags"]})
    gms.edit_column(orders, gms.fields(orders)["billing.city"]["fieldPath"], description="Town")
    gms.put(orders, "globalTags", tags("gold"))
    return orders


def push(project):
    project.commit()
    return project.cli("run", "--base", "HEAD~", "--catch-up")


def test_a_column_is_pending_until_built_and_brought_along_once(project, gms, bigquery, edited):
    project.model("shop.orders", columns=RENAMED)
    assert push(project).outcomes == {"orders": "pending"}
    bigquery.add("shop.orders", AFTER)
    assert project.cli("run", "--catch-up").outcomes == {"orders": "changed"}
    assert gms.entries(edited)["address"] == {
        "fieldPath": "address",
        "description": "Checked",
        "globalTags": tags("pii"),
    }
    assert gms.shown(edited)["payer.city"] == "Town"

    gms.edit_column(edited, "address", globalTags=tags())
    assert project.cli("run").changes("tag") == [] and gms.entries(edited)["address"]["globalTags"] == tags()


def test_the_sidecars_own_text_wins_and_what_stays_is_said(project, gms, bigquery, edited):
    bigquery.add("shop.orders", AFTER)
    project.model("shop.orders", columns={"address": {"renamed_from": "email", "description": "Ours"}})
    messages = [problem["message"] for problem in push(project).json["problems"] if problem["rule"] == "stranded-edits"]
    assert ["Checked" in message for message in messages] == [True, False] and "Town" in messages[1]
    assert gms.shown(edited)["address"] == "Ours" and gms.entries(edited)["address"]["globalTags"] == tags("pii")


def test_undo_takes_a_rename_back_so_that_it_can_happen_again(project, gms, bigquery, edited):
    bigquery.add("shop.orders", AFTER)
    project.model("shop.orders", columns=RENAMED)
    push(project)
    project.cli("undo", last_journal(project))
    assert gms.shown(edited)["address"] is None and gms.entries(edited)["email"]["description"] == "Checked"
    project.cli("run", "--catch-up")
    assert gms.shown(edited)["address"] == "Checked"


@pytest.mark.parametrize("old", ["orders", "shop.orders"])
def test_a_table_gets_peoples_work_and_the_old_one_is_left(project, gms, bigquery, edited, old):
    before = {key: value for key, value in gms.aspects.items() if key[0] == edited}
    project.model("shop.sales", columns={"address": {"renamed_from": "email"}}, at="dw1/orders", renamed_from=old)
    assert push(project).rules.count("pending-table") == 1
    bigquery.add("shop.sales", {**AFTER, "billing": BEFORE["billing"]})
    assert project.cli("run", "--catch-up").rules == []
    sales = urn("shop.sales")
    assert {name: text for name, text in gms.shown(sales).items() if text} == {
        "address": "Checked",
        "billing.city": "Town",
    }
    assert (gms.get(sales, "globalTags"), gms.description(sales)) == (tags("gold"), None)
    assert before == {key: value for key, value in gms.aspects.items() if key[0] == edited}

    gms.put(sales, "globalTags", tags())
    gms.written.clear()
    project.cli("run", "--catch-up")
    assert gms.written == []


@pytest.mark.parametrize("is_built", [False, True])
def test_the_plan_prints_the_line_for_a_column(project, bigquery, edited, is_built):
    if is_built:
        bigquery.add("shop.orders", {"address" if name == "email" else name: kind for name, kind in BEFORE.items()})
    project.model("shop.orders", "From Git", {"note": "From Git"}, "SELECT id, email AS address, note FROM shop.raw")
    (problem,) = (
        problem
        for problem in project.cli("plan", "--base", "HEAD").json["problems"]
        if "drops `email`" in problem["message"]
    )
    assert "Checked" in problem["message"] and "pii" in problem["message"] and "core" not in problem["message"]
    assert "`address`" in problem["fix"] and "`renamed_from: email`" in problem["fix"]


@pytest.mark.parametrize("at", ["dw1/orders", "dw1/sales"])
def test_the_plan_prints_the_line_for_a_table(project, edited, at):
    project.git("rm", "-r", "dags/sql/dw1")
    project.model("shop.sales", "Quite another text, so that Git sees no rename", at=at, sql="SELECT 2")
    problems = project.cli("plan", "--base", "HEAD").json["problems"]
    assert [problem["level"] for problem in problems if "`renamed_from: orders`" in problem["fix"]] == ["warning"]


def test_a_name_that_the_catalog_never_had_is_reported(project, edited):
    project.model("shop.orders", renamed_from="odrers")
    assert "odrers" in project.cli("plan").problem("unknown-rename")["message"]


def columns(*names):
    return dict.fromkeys(names, "STRING")


def entered(gms, table):
    """Each column's text and tags, as readers see them."""
    entries, found = gms.entries(table), {}
    for name, field in gms.fields(table).items():
        entry = entries.get(field["fieldPath"], {})
        names = [tag["tag"].rpartition(":")[2] for tag in entry.get("globalTags", {}).get("tags", [])]
        found[name] = [*filter(None, [entry.get("description")]), *names]
    return {name: values for name, values in found.items() if values}


@pytest.fixture
def rename(project, gms, bigquery, orders):
    """Push these renames, as new=old, once the table has the columns `built`. Another run must write nothing."""
    gms.edit_column(orders, "email", description="Checked", globalTags=tags("pii"))

    def rename(built, **names):
        bigquery.add("shop.orders", built)
        project.model(
            "shop.orders", columns={new: {"renamed_from": old} for new, old in names.items()}, sql=f"-- {built}"
        )
        result = push(project)
        assert [change for change in project.cli("run", "--catch-up").changes() if change["stage"] == "publish"] == []
        return result

    return rename


def stranded(result):
    return " ".join(
        f"{problem['message']} {problem['fix']}"
        for problem in result.json["problems"]
        if problem["rule"] == "stranded-edits"
    )


def test_a_type_may_change_too_and_two_columns_may_come_from_one(gms, orders, rename):
    rename({"mails": ["STRING"], "parts": [{"host": "STRING"}]}, mails="email", parts="EMAIL")
    assert entered(gms, orders) == {"mails": ["Checked", "pii"], "parts": ["Checked", "pii"]}


def test_swapped_names_swap_peoples_work_and_undo_swaps_it_back(project, gms, bigquery, orders):
    gms.edit_column(orders, "email", description="Checked", globalTags=tags("pii"))
    gms.edit_column(orders, "note", description="Free")
    project.model("shop.orders", columns={"email": {"renamed_from": "note"}, "note": {"renamed_from": "email"}})
    assert push(project).rules == [] and entered(gms, orders) == {"email": ["Free"], "note": ["Checked", "pii"]}
    project.cli("undo", last_journal(project))
    assert entered(gms, orders) == {"note": ["Free"], "email": ["Checked", "pii"]}


def test_a_name_that_is_used_again_waits_for_the_column_that_leaves_it(gms, orders, rename):
    gms.edit_column(orders, "note", description="Free")
    rename(columns("email", "note"), note="email", remark="note")
    assert entered(gms, orders) == {"email": ["Checked", "pii"], "note": ["Free"]}
    rename(columns("note", "remark"), note="email", remark="note")
    assert entered(gms, orders) == {"note": ["Checked", "pii"], "remark": ["Free"]}


def test_a_rename_that_was_replaced_while_pending_is_followed(gms, orders, rename):
    rename(columns("email"), address="email")
    rename(columns("contact"), contact="address")
    assert entered(gms, orders) == {"contact": ["Checked", "pii"]}


@pytest.mark.parametrize("old", ["address", "email"])
def test_a_second_rename_brings_the_latest_work_whichever_name_it_gives(gms, orders, rename, old):
    rename(columns("address"), address="email")
    gms.edit_column(orders, "address", description="Newer", globalTags=tags())
    assert not stranded(rename(columns("contact"), contact=old))
    assert entered(gms, orders) == {"contact": ["Newer"]}


def test_renaming_back_and_forth_follows_the_latest_work(gms, orders, rename):
    rename(columns("address"), address="email")
    gms.edit_column(orders, "address", description="Newer", globalTags=tags())
    rename(columns("email"), email="address")
    assert entered(gms, orders) == {"email": ["Newer"]}
    gms.edit_column(orders, "email", description="Newest")
    rename(columns("address"), address="email")
    assert entered(gms, orders) == {"address": ["Newest"]}


def test_renaming_back_keeps_an_edit_made_to_the_old_name_since(gms, orders, rename):
    rename(columns("email", "address"), address="email")
    gms.edit_column(orders, "email", description="Later")
    assert "Checked" in stranded(rename(columns("email"), email="address"))
    assert entered(gms, orders) == {"email": ["Later", "pii"]}


def test_a_later_column_with_the_old_name_is_not_taken_for_it(gms, orders, rename):
    rename(columns("remark"), remark="note")
    gms.edit_column(orders, "note", description="Another column")
    rename(columns("remark", "note"), remark="note")
    assert entered(gms, orders) == {"note": ["Another column"]}


def test_a_misspelt_old_name_does_not_silence_the_warning(rename):
    assert "`renamed_from: email`" in stranded(rename(columns("id", "address"), address="emial"))


def test_a_nested_field_that_the_new_struct_lacks_is_reported(gms, orders, rename):
    for name in ("city", "zip"):
        gms.edit_column(orders, gms.fields(orders)[f"billing.{name}"]["fieldPath"], description=f"The {name}")
    built = {"email": "STRING", "payer": [{"town": "STRING", "code": "STRING"}]}
    said = stranded(rename(built, payer="billing", **{"payer.town": "billing.city"}))
    assert "The zip" in said and "The city" not in said and entered(gms, orders)["payer.town"] == ["The city"]


def test_a_table_rename_that_was_replaced_while_pending_is_followed(project, gms, bigquery, edited):
    project.model("shop.sales", columns={"address": {"renamed_from": "email"}}, at="dw1/orders", renamed_from="orders")
    push(project)
    project.model(
        "mart.deals", columns={"mail": {"renamed_from": "address"}}, at="dw1/orders", renamed_from="shop.sales"
    )
    bigquery.add("mart.deals", {"mail": "STRING", "billing": BEFORE["billing"]})
    assert push(project).rules == project.cli("run", "--catch-up").rules == []
    assert entered(gms, urn("mart.deals")) == {"mail": ["Checked", "pii"], "billing.city": ["Town"]}
    assert gms.get(urn("mart.deals"), "globalTags") == tags("gold")


def test_a_table_renamed_again_under_its_first_key_is_warned_of(project, gms, bigquery, edited):
    for name in ("sales", "deals"):
        bigquery.add(f"shop.{name}", BEFORE)
        project.model(f"shop.{name}", at="dw1/orders", renamed_from="orders")
        result = push(project)
    assert "`renamed_from: sales`" in result.problem("table-renamed")["fix"]


def test_a_tables_key_may_come_after_its_columns(project, gms, bigquery, edited):
    bigquery.add("shop.sales", columns("address"))
    for more in ({}, {"renamed_from": "orders"}):
        project.model("shop.sales", columns={"address": {"renamed_from": "email"}}, at="dw1/orders", **more)
        push(project)
    assert entered(gms, urn("shop.sales")) == {"address": ["Checked", "pii"]}


def test_another_spelling_of_the_tables_own_name_brings_nothing(project, edited):
    project.model("shop.orders", renamed_from="my-project.shop.orders")
    assert project.cli("plan").changes() == []


@pytest.fixture
def build(gms, bigquery, orders):
    ui = DataHubUi(gms, orders)

    def build(table, *columns):
        bigquery.add(f"shop.{table}", dict.fromkeys(columns, "STRING"))
        ui.ingest(table, columns)

    return build


def rename_table(project, **sidecar):
    project.model("shop.sales", at="dw1/orders", renamed_from="orders", **sidecar)


@pytest.mark.parametrize("server", ["kept", "trimmed"])
@pytest.mark.parametrize(("who", "brought"), [("steward", "a"), ("git", "")])
def test_a_first_domain_is_brought_along_if_a_person_chose_it(project, gms, orders, build, server, who, brought):
    gms.domain_associations = server
    project.config(vocabulary={"domains": ["a"]})
    if who == "git":
        project.model("shop.orders", domain="a")
    else:
        gms.put(orders, "domains", {"domains": ["urn:li:domain:a"]})
    push(project)
    build("sales", "id")
    rename_table(project)
    push(project)
    assert domains(gms, SALES) == brought


def test_a_cleared_description_is_brought_along(project, gms, orders, build):
    gms.edit_column(orders, "email", description="")
    build("orders", "mail")
    project.model("shop.orders", columns={"mail": {"renamed_from": "email"}})
    assert [change["action"] for change in push(project).changes("description")] == ["clear"]
    assert gms.shown(orders) == {"mail": ""}


def test_a_renamed_table_does_not_repeat_an_earlier_rename_of_a_column(project, gms, orders, build):
    columns = {"mail": {"renamed_from": "email"}}
    gms.edit_column(orders, "email", description="Old", globalTags=tags("a"))
    build("orders", "mail")
    project.model("shop.orders", columns=columns)
    push(project)
    gms.edit_column(orders, "mail", description="New", globalTags=tags())
    build("sales", "mail")
    rename_table(project, columns=columns)
    push(project)
    assert gms.entries(SALES) == {"mail": {"fieldPath": "mail", "description": "New"}}


@pytest.mark.parametrize("is_built_at_once", [True, False])
def test_a_column_that_a_renamed_table_has_under_both_names_keeps_its_edits(
    project, gms, orders, build, is_built_at_once
):
    gms.edit_column(orders, "email", description="Theirs")
    rename_table(project, columns={"mail": {"renamed_from": "email"}})
    if not is_built_at_once:
        build("sales", "email")
        push(project)
    build("sales", "email", "mail")
    push(project)
    assert gms.shown(SALES)["mail"] == "Theirs"


def test_a_renamed_table_gets_the_edits_of_a_column_that_the_old_one_had_lost(project, gms, orders, build):
    gms.edit_column(orders, "email", description="Theirs")
    build("orders", "id")
    build("sales", "id", "email")
    rename_table(project)
    push(project)
    assert gms.shown(SALES)["email"] == "Theirs"


def test_a_persons_tag_stays_theirs_although_the_sidecar_lists_it_too(project, gms, orders, build):
    project.config(vocabulary={"tags": ["pii"]}, on_removed="withdraw")
    gms.edit_column(orders, "email", globalTags=tags("pii"))
    build("orders", "mail")
    for more in ({"tags": ["pii"]}, {}):
        project.model("shop.orders", columns={"mail": {"renamed_from": "email", **more}})
        push(project)
    assert entered(gms, orders) == {"mail": ["pii"]}


def test_a_long_chain_of_renames_moves_each_columns_work_one_name_on(project, gms, orders, build):
    names = [f"c{number}" for number in range(600)]
    edits = [{"fieldPath": name, "description": name} for name in names[:-1]]
    build("orders", *names[1:])
    gms.put(orders, "editableSchemaMetadata", {"editableSchemaFieldInfo": edits})
    project.model("shop.orders", columns={new: {"renamed_from": old} for old, new in pairwise(names)})
    assert push(project).rules == [] and gms.shown(orders) == {new: old for old, new in pairwise(names)}
