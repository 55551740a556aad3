"""Short examples of the faults that the random weeks found."""

import pytest

from project import tags, urn
from weeks.datahub_ui import DataHubUi

SALES = urn("shop.sales")
VOCABULARY = {"domains": ["a", "b"], "tags": ["a"]}


@pytest.fixture
def push(project):
    def push(*options):
        project.commit()
        return project.cli("run", *(options or ["--base", "HEAD~", "--catch-up"]))

    return push


@pytest.fixture
def build(gms, bigquery, orders):
    ui = DataHubUi(gms, orders)

    def build(table, *columns):
        bigquery.add(f"shop.{table}", dict.fromkeys(columns, "STRING"))
        ui.ingest(table, columns)

    return build


def rename_table(project, **sidecar):
    project.model("shop.sales", at="dw1/orders", renamed_from="orders", **sidecar)


def domains(gms, table):
    return "".join(one[-1] for one in (gms.get(table, "domains") or {"domains": []})["domains"])


@pytest.mark.parametrize("server", ["kept", "trimmed"])
@pytest.mark.parametrize(("who", "brought"), [("steward", "a"), ("git", "")])
def test_a_first_domain_is_brought_along_if_a_person_chose_it(project, gms, orders, build, push, server, who, brought):
    gms.domain_associations = server
    project.config(vocabulary=VOCABULARY)
    if who == "git":
        project.model("shop.orders", domain="a")
    else:
        gms.put(orders, "domains", {"domains": ["urn:li:domain:a"]})
    push()
    build("sales", "id")
    rename_table(project)
    push()
    assert domains(gms, SALES) == brought


def test_a_persons_first_domain_is_not_withdrawn_although_git_named_it_too(project, gms, orders, push):
    gms.put(orders, "domains", {"domains": ["urn:li:domain:a"]})
    project.config(vocabulary=VOCABULARY, on_removed="withdraw", defaults={"domain": "a"})
    push()
    project.config(vocabulary=VOCABULARY, on_removed="withdraw")
    push()
    assert domains(gms, orders) == "a"


def test_a_cleared_description_is_brought_along(project, gms, orders, build, push):
    gms.edit_column(orders, "email", description="")
    build("orders", "mail")
    project.model("shop.orders", columns={"mail": {"renamed_from": "email"}})
    assert [change["action"] for change in push().changes("description")] == ["clear"]
    assert gms.shown(orders) == {"mail": ""}


def test_a_renamed_table_does_not_repeat_an_earlier_rename_of_a_column(project, gms, orders, build, push):
    columns = {"mail": {"renamed_from": "email"}}
    gms.edit_column(orders, "email", description="Old", globalTags=tags("a"))
    build("orders", "mail")
    project.model("shop.orders", columns=columns)
    push()
    gms.edit_column(orders, "mail", description="New", globalTags=tags())
    build("sales", "mail")
    rename_table(project, columns=columns)
    push()
    assert gms.entries(SALES) == {"mail": {"fieldPath": "mail", "description": "New"}}


@pytest.mark.parametrize("is_built_at_once", [True, False])
def test_a_column_that_a_renamed_table_has_under_both_names_keeps_its_edits(
    project, gms, orders, build, push, is_built_at_once
):
    gms.edit_column(orders, "email", description="Theirs")
    rename_table(project, columns={"mail": {"renamed_from": "email"}})
    if not is_built_at_once:
        build("sales", "email")
        push()
    build("sales", "email", "mail")
    push()
    assert gms.shown(SALES)["mail"] == "Theirs"


@pytest.mark.parametrize(("first", "last", "text"), [("dw1", "dw2", "Text"), ("dw2", "dw1", None)])
@pytest.mark.parametrize("options", [[], ["--catch-up"]])
def test_a_deleted_sidecars_last_directory_decides_what_stays(project, gms, orders, push, first, last, text, options):
    project.config(directories=[{"path": "dw1", "on_removed": "withdraw"}, "dw2"])
    for directory in (first, last):
        project.git("rm", "dags/sql/*/orders.*")
        project.write("dags/sql/dw1/.keep", "")
        project.write("dags/sql/dw2/.keep", "")
        project.model("shop.orders", "Text", at=f"{directory}/orders")
        push()
    project.git("rm", "dags/sql/*/orders.*")
    push(*options)
    assert gms.description(orders) == text


@pytest.mark.parametrize("place", ["sidecar", "defaults"])
@pytest.mark.parametrize(("remover", "domain"), [("git", "b"), ("steward", "")])
def test_a_withdrawn_domain_is_not_a_persons_removal(project, gms, orders, push, place, remover, domain):
    def catch_up(**keys):
        project.config(vocabulary=VOCABULARY, on_removed="withdraw", defaults=keys if place == "defaults" else {})
        project.model("shop.orders", **(keys if place == "sidecar" else {}))
        push("--catch-up")

    catch_up(domain="a")
    if remover == "steward":
        gms.put(orders, "domains", {"domains": []})
    catch_up()
    assert domains(gms, orders) == ""
    catch_up(domain="b")
    assert domains(gms, orders) == domain


def test_a_persons_domain_stays_when_the_default_that_it_equals_changes(project, gms, orders, push):
    project.config(vocabulary=VOCABULARY, defaults={"domain": "a"})
    push()
    for choice in "ba":
        gms.put(orders, "domains", {"domains": [f"urn:li:domain:{choice}"]})
    project.config(vocabulary=VOCABULARY, defaults={"domain": "b"})
    assert (push().rules, domains(gms, orders)) == (["drift"], "a")


def test_a_renamed_table_gets_the_edits_of_a_column_that_the_old_one_had_lost(project, gms, orders, build, push):
    gms.edit_column(orders, "email", description="Theirs")
    build("orders", "id")
    build("sales", "id", "email")
    rename_table(project)
    push()
    assert gms.shown(SALES)["email"] == "Theirs"
