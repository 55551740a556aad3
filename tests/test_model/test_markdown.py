"""What the UI's editor only re-spelt, and what a person changed. Each pair is the stored text and then Git's."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from catalog_sync.model.markdown import is_respelling

RESPELT = [
    ("user\\_id \\[0\\] \\* \\\\d", "user_id [0] * \\d"),
    ("Text:\n\n*   a\n    *   b", "Text:\n- a\n  - b"),
    ("*   a\n    \n*   b", "- a\n- b"),
    ("1.  a\n2.  b", "1. a\n1. b"),
    ("_x_ **y**", "*x* __y__"),
    ("**x** _y_ [z](http://a.example)", '<b>x</b> <i>y</i> <a href="http://a.example">z</a>'),
    ("a  \nb c", "a\nb   c"),
    ("a  \nb", "a<br>b"),
    ("# H\n\n* * *", "H\n===\n\n---"),
    ("```\nx\n  y\n```", "    x\n      y"),
    ("| a | b |\n| --- | --- |\n| 1 | 2 |", "a|b\n-|-\n1|2"),
    (
        "See [https://a.example/x\\_y%20z?a=1&b](https://a.example/x_y%20z?a=1&b).",
        "See https://a.example/x_y%20z?a=1&b.",
    ),
    ("[https://a.example/é](https://a.example/%C3%A9)", "https://a.example/é"),
    ("[www.a.example](http://www.a.example) [a@b.example](mailto:a@b.example)", "www.a.example a@b.example"),
    ("ARRAY of x", "ARRAY<STRING> of x <!-- checked -->"),
    ("ARRAY<STRUCT> of x", "ARRAY<STRUCT<a INT64>> of x"),
    ("a & ARRAY<STRING>", "a &amp; ARRAY\\<STRING>"),
    ("a\n\n&nbsp;\n\nb\n\n&nbsp;", "a\n\nb"),
]
EDITED = [
    ("**x**", "*x*"),
    ("x", "<b>x</b>"),
    ("x", "<s>x</s>"),
    ("<b>x</b>", "x"),
    ("[a](http://b.example)", "[a](http://c.example)"),
    ('[a](http://b.example "One")', '[a](http://b.example "Two")'),
    ("x", '<a href="http://b.example">x</a>'),
    ("x", 'x <img src="a.png">'),
    ("![a](x.png)", "[a](x.png)"),
    ("ab", "a<br>b"),
    ("a  \nb", "a b"),
    ("a\n\nb", "a b"),
    ("3. a", "1. a"),
    ("```\na\nb\n```", "```\na b\n```"),
    ("```\n  a\nb\n```", "```\na\nb\n```"),
    ("```sql\na\n```", "```python\na\n```"),
    ("<pre>a\nb</pre>", "<pre>a b</pre>"),
    ("`a  b`", "`a b`"),
    ("`ARRAY`", "`ARRAY<STRING>`"),
    ("ARRAY<INT64>", "ARRAY<STRING>"),
    ("<div><![x", "<div><![y"),
    ("x <code> one", "x <code> two"),
]


@pytest.mark.parametrize(("stored", "typed"), RESPELT)
def test_the_editors_spelling_is_no_edit(stored, typed):
    assert is_respelling(stored, typed)


@pytest.mark.parametrize(("stored", "typed"), EDITED)
def test_whatever_shows_is_an_edit(stored, typed):
    assert not is_respelling(stored, typed)


@given(st.text("ab1 _.:()-+=/%'\"", max_size=12))
def test_a_plain_text_reads_the_same_whether_or_not_it_is_parsed(text):
    assert is_respelling(f"A{text}\n", f"A{text}")  # the line end keeps the first from passing for plain
