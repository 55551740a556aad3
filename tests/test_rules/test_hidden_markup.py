"""`hidden-markup`: text that the catalog's pages or its agents take for HTML."""

import re
from html import unescape

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from catalog_sync.model.markdown import is_respelling
from catalog_sync.model.problem import Location
from catalog_sync.model.table import NO_NAME, Table, Text
from catalog_sync.rules.facts import Facts
from catalog_sync.rules.markup import hidden_markup

RULE = "hidden-markup"
OPENMETADATA = {"type": "openmetadata", "service": "bq"}
MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def fixes_of(project, text):
    project.model("shop.orders", text)
    return [problem["fix"].partition(": ")[2] for problem in project.cli("validate").json["problems"]]


def suggestion(text):
    place = Location("orders.yml")
    violations = list(hidden_markup(Facts(Table(NO_NAME, place, description=Text(text, place))), {}))
    return violations[0].fix.partition(": ")[2] if violations else None


def as_agents_get(text):
    """Delete each `<…>` with up to 100 characters inside, in one pass, and then decode entities."""
    first, *others = text.split("<")
    for part in others:
        inside, bracket, after = part.partition(">")
        first += after if bracket and len(inside) <= 100 else f"<{part}"
    return unescape(first)


def as_pages_show(text):
    return " ".join(unescape(re.sub(r"<[^>]*>", "", MARKDOWN.render(text))).split())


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
def test_for_openmetadata_only_the_pages_count_and_backticks_are_enough(project, text, fixed):
    project.config(catalog=OPENMETADATA, datasets=[{"dataset_id": "shop", "description": "Of `<app>`."}])
    assert fixes_of(project, text) == ([fixed] if fixed else [])
    if fixed:
        assert fixes_of(project, fixed) == []


CORRECTED = [
    ("amt < 0 and qty > 1", "amt &lt; 0 and qty > 1"),
    ("a < b, c <= d, e <> f", "a &lt; b, c &lt;= d, e &lt;> f"),
    ("If `amt < 0 and qty > 1`, or `x`.", "If <code>amt &lt; 0 and qty > 1</code>, or `x`."),
    ("`a < 0` or `b > 1`", "<code>a &lt; 0</code> or `b > 1`"),
    ("An ARRAY<STRING>.", "An <code>ARRAY&lt;STRING></code>."),
    ("ARRAY<STRUCT<a INT64, b ARRAY<DATE>>>", "<code>ARRAY&lt;STRUCT&lt;a INT64, b ARRAY&lt;DATE>>></code>"),
    ("STRUCT<a INT64, b STRING>", "STRUCT&lt;a INT64, b STRING>"),
    ("In gs://logs/<app_id>/all.", "In <code>gs://logs/&lt;app_id>/all</code>."),
    ("`https://a.example/<id>/*`", "<code>https&#58;//a.example/&lt;id>/&#42;</code>"),
    ("<code>ARRAY<DATE></code>", "<code>ARRAY&lt;DATE></code>"),
    ("ARRAY\\<BOOL> or `<br>`", "ARRAY&lt;BOOL> or <code>&lt;br></code>"),
    ("user\\_id<n>", "user\\_<code>id&lt;n></code>"),
    ("x<a and y=1 or z>2", "<code>x&lt;a and y=1 or z>2</code>"),
    ("See <https://a.example/b>.", "See [https://a.example/b](https://a.example/b)."),
    ("<ana@a.example> [page](<a b>)", "[ana@a.example](mailto:ana@a.example) [page](a%20b)"),
    ("[Sales](https://a.example/?a=1&region=3)", "[Sales](https://a.example/?a=1&amp;region=3)"),
    ("At http://a.example?a&copy=1.", "At [http://a.example?a&amp;copy=1](http://a.example?a&amp;copy=1)."),
    ("At http://a.example?a&amp;copy=1 or http://a.example?a&b=1", None),
    ("Array<Image::Frame>", "Array<code>&lt;Image::Frame></code>"),
    ("Has `&amp;` for &amp;", "Has <code>&amp;amp;</code> for &amp;"),
    ("a <" + "x " * 50 + "1>", None),
    ("a < " + "x" * 98 + " > b", "a &lt; " + "x" * 98 + " > b"),
    ("`a <\nb > c`", "<code>a &lt; b > c</code>"),
    ("```sql\na < 0\n\n  OR b > 1\n```", '<pre><code class="language-sql">a &lt; 0\n\n  OR b > 1</code></pre>'),
    ("- ~~~\n  <a>\n  b\n  ~~~", "- <pre><code>&lt;a>\n  b</code></pre>"),
    ("ARRAY&lt;BOOL>, x -> y, a > 1 and b < 2, R&D, `ARRAY`", None),
    ('One<br>two <b>bold</b> <a href="https://a.example">link</a> <!-- a < b --> ![x](data:image/png;base64,AA)', None),
    ("<details open><summary>More</summary>a < b</details>", None),
]


@pytest.mark.parametrize(("text", "fixed"), CORRECTED)
def test_for_datahub_the_line_suits_both_pages_and_agents(project, text, fixed):
    assert fixes_of(project, text) == ([fixed] if fixed else [])
    assert suggestion(fixed or text) is None


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("Low: a < 1\nSame.\nHigh: a > 9", "Low: a &lt; 1"),
        ("`<a>`\r\nSame.\r\n`<b>`", "<code>&lt;a></code> … <code>&lt;b></code>"),
        ("As in:\n\n    <a>\n    b\n\nSame.", "<pre><code>&lt;a>\nb</code></pre>"),
        ("> As in:\n>\n>     <a>\n>     b", "> <pre><code>&lt;a>\n> b</code></pre>"),
        ("a | b\n-|-\n`x` | `<y\\|z>`", "`x` | <code>&lt;y&#124;z></code>"),
        ("<unknown>\nor `<none>`", "<code>&lt;unknown></code> … or <code>&lt;none></code>"),
    ],
)
def test_only_the_lines_that_change_are_given(text, lines):
    assert suggestion(text) == lines


def test_the_message_says_who_loses_what(project):
    project.model("shop.orders", "Refunds: `amt < 0 and qty > 1`, by &region.")
    message = project.cli("validate").problem(RULE)["message"]
    assert "agents would take `< 0 and qty >`, `&region` in" in message


WORDS = st.sampled_from(
    [
        *(
            "amt < 0",
            "qty > 1",
            "a <= b",
            "a <> b",
            "x -> y",
            "1<2",
            "R&D",
            "?a=1&region=3",
            "plain",
            "long " * 12 + "é",
        ),
        *("ARRAY<STRING>", "STRUCT<a INT64, b STRING>", "ARRAY<STRUCT<a INT64, b ARRAY<DATE>>>", "STRUCT<b STRING>"),
        *("gs://logs/<app_id>/all", "<table>_v1", "<paid|organic>", "<engine name>.<source>", "<name>x</name>"),
    ]
)
CODE = st.lists(
    WORDS | st.sampled_from(["<br>", "*a*", "_b_", "[c](d)", "\\<", "&lt;", "~~e~~"]), min_size=1, max_size=3
)
# Each is a pair of what is typed and what is meant.
PHRASES = st.one_of(
    WORDS.map(lambda words: (words, words)),
    WORDS.map(lambda words: (f"<b>{words}</b>", words)),
    CODE.map(" ".join).map(lambda code: (f"`{code}`", code)),
    st.sampled_from([("<https://a.example/b_c>", "https://a.example/b_c"), ("\\<x>", "<x>"), ("&lt;y>", "<y>")]),
)
BLOCKS = CODE.map(lambda lines: ("\n".join(["```", *lines, "```"]), " ".join(lines)))


@given(st.lists(PHRASES, min_size=1, max_size=6), st.lists(BLOCKS, max_size=1))
def test_the_suggested_text_passes_and_gives_every_reader_what_was_meant(phrases, blocks):
    text = "\n".join([" ".join(typed for typed, _ in phrases), *(typed for typed, _ in blocks)])
    meant = " ".join(words for _, words in [*phrases, *blocks])
    fixed = text
    if lines := suggestion(text):
        first, _, block = text.partition("\n")
        if lines.startswith("<pre>"):
            fixed = f"{first}\n{lines}"
        elif "<pre>" in lines:
            fixed = lines
        else:
            fixed = f"{lines}\n{block}"

    assert suggestion(fixed) is None
    assert as_pages_show(fixed) == meant
    received = re.sub(r"\[(https:\S+)\]\(\1\)", r"\1", as_agents_get(fixed)).replace("`", "")
    assert " ".join(received.split()) == meant


@pytest.mark.parametrize(
    ("text", "saved"),
    [
        ("amt < 0 and qty > 1", "amt < 0 and qty > 1"),
        ("An ARRAY<STRING> at `<app_id>/*`", "An `ARRAY<STRING>` at `<app_id>/*`"),
        ("```sql\na < 0\n  OR b > 1\n```", "```sql\na < 0\n  OR b > 1\n```"),
        ("<https://a.example/b>", "[https://a.example/b](https://a.example/b)"),
    ],
)
def test_the_editors_spelling_of_a_corrected_text_is_no_edit(text, saved):
    assert is_respelling(saved, suggestion(text))


def test_a_correction_is_published_though_the_pages_show_the_same(project, gms, orders):
    for text in ("An `ARRAY<STRING>`.", "An <code>ARRAY&lt;STRING></code>."):
        project.model("shop.orders", text)
        project.commit()
        project.cli("run")
        assert gms.description(orders) == text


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
