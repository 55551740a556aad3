"""`hidden-markup`: text that the catalog's Markdown takes for a tag."""

import pytest

RULE = "hidden-markup"


@pytest.mark.parametrize(
    ("text", "fixed"),
    [
        ("An ARRAY<STRING>.", "An `ARRAY<STRING>`."),
        (
            "ARRAY<STRUCT<a INT64, b ARRAY<DATE>>> or `ARRAY<X>`",
            "`ARRAY<STRUCT<a INT64, b ARRAY<DATE>>>` or `ARRAY<X>`",
        ),
        ("STRUCT<b STRING>, ARRAY<TIME>", "`STRUCT<b STRING>`, `ARRAY<TIME>`"),
        ("If a < b, see <app_id>.<table>_v1 (x > 1).", "If a < b, see `<app_id>.<table>_v1` (x > 1)."),
        ("First.\n\n<b>At</b> gs://logs/<day>/all.", "<b>At</b> `gs://logs/<day>/all`."),
        ("As <provider>:<paid|organic>.", "As `<provider>:<paid|organic>`."),
        ("<unknown>", "`<unknown>`"),
        ("a < b, c <= d, e <> f, 1<2, x -> y, STRUCT<a INT64, b STRING>", None),
        ("<https://example.com/a> or <ana@example.com> or [page](<a b>)", None),
        ("`ARRAY<STRING>`\n\n```\nARRAY<INT64>\n```\n\n    ARRAY<DATE>\n\nARRAY\\<BOOL> ARRAY&lt;BOOL>", None),
        ('One<br>two<BR/> <b>bold <a href="https://example.com">link</a> <code>x</code> <!-- note -->', None),
        ("<table><tr><td>1</td></tr></table>\n\n<ul><li>One<li>Two</ul>", None),
    ],
)
def test_the_text_is_given_with_backticks(project, text, fixed):
    project.model("shop.orders", text)
    fixes = [problem["fix"].partition(": ")[2] for problem in project.cli("validate").json["problems"]]
    assert fixes == ([fixed] if fixed else [])
    if fixed:
        project.model("shop.orders", fixed)
        assert project.cli("validate").rules == []


def test_columns_datasets_and_shared_text_are_checked_and_can_be_excused(project):
    datasets = [{"dataset_id": name, "description": "One for each <app>."} for name in ("raw", "shop")]
    project.config(rules={RULE: "error"}, datasets=datasets)
    project.write("dags/sql/docs.md", "{% docs ids %}An ARRAY<INT64>.{% enddocs %}")
    project.model("shop.orders", columns={"ids": '{{ doc("ids") }}'}, sql="SELECT [1] AS ids")
    problems = project.cli("validate", expect=1).json["problems"]
    assert [(problem["rule"], problem["subject"]) for problem in problems] == [
        (RULE, f"my-project.{name}") for name in ("shop.orders", "raw", "shop")
    ]
    assert "shared text" in problems[0]["fix"]
    assert "3 violations" in project.cli("validate", "--update-baseline").problem("baseline-updated")["message"]
    assert project.cli("validate").rules == []
