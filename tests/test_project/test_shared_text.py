"""`{% docs %}` blocks and `{{ doc() }}`."""

import pytest

from project import urn

FILE = "dags/sql/shared.md"


def block(text, name="id"):
    return f"# Heading\n{{% docs {name} %}}\n{text}\n{{% enddocs %}}\n"


def test_only_doc_references_mean_anything(project, gms, orders):
    project.config(docs=["glossary"])
    project.write("glossary/a.md", block("Two\nlines {{ doc('id') }}").replace("\n", "\r\n").encode("utf-16"))
    project.cli("run", project.model("shop.orders", "{{doc('id')}}. {{ ds }} {% if %} ${HOME} \\1"))
    assert gms.description(orders) == "Two\nlines {{ doc('id') }}. {{ ds }} {% if %} ${HOME} \\1"


def test_editing_a_block_selects_its_users_and_catch_up_knows_its_history(project, gms, bigquery, orders):
    bigquery.add("shop.other", {"id": "INTEGER"})
    project.write(FILE, block("One") + block("Other", "id2"))
    project.model("shop.orders", columns={"id": '{{ doc("id") }}', "note": 'See {{ doc("id") }}'})
    project.model("shop.other", '{{ doc("id2") }}')
    project.commit()
    project.cli("run")
    gms.edit_column(orders, "note", description="Corrected")

    project.write(FILE, block("Two") + block("Other", "id2"))
    assert project.cli("run", "--base", "HEAD").outcomes == {"orders": "drift"}
    assert (gms.shown(orders)["id"], gms.shown(orders)["note"]) == ("Two", "Corrected")
    project.commit()
    project.write(FILE, block("Three") + block("Another", "id2"))
    project.commit()
    project.cli("run", "--catch-up")
    assert (gms.shown(orders)["id"], gms.description(urn("shop.other"))) == ("Three", "Another")

    (project.root / FILE).unlink()
    assert project.cli("validate", "--base", "HEAD", expect=1).rules == ["unknown-doc"] * 3


@pytest.mark.parametrize(
    ("markdown", "said"),
    [
        (block("Text", "ids"), "Did you mean `ids`?"),
        (block("One") + block("Two"), "shared.md:6"),
        (block(" "), "clear or keep"),
        ("{% docs id %}Never closed" + block("Text", "unrelated"), "enddocs"),
    ],
)
def test_a_reference_that_is_not_to_one_text_is_an_error(project, markdown, said):
    project.write(FILE, markdown)
    project.model("shop.orders", '{{ doc("id") }}')
    problem = project.cli("validate", expect=1).problem("unknown-doc")
    assert said in problem["message"] + problem["fix"] and problem["location"]["line"] == 5


def test_only_bytes_that_are_not_text_are_an_encoding_error(project):
    project.model("shop.orders", '{{ doc("id") }}', sql=b"SELECT {{ 1 }} -- caf\xe9")
    project.write(FILE, block("Bad bytes show as \ufffd."))
    assert project.cli("validate").rules == []
    project.write(FILE, (block("Text") + block("Café", "unused")).encode("latin-1"))
    assert project.cli("validate").rules == []
    project.write(FILE, block("Café").encode("latin-1"))
    assert project.cli("validate", expect=1).rules == ["encoding"]
