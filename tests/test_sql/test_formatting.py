"""Which changes to a file are only to its comments or its whitespace."""

import pytest

from catalog_sync.sql.syntax.formatting import is_reformatted


@pytest.mark.parametrize(
    ("dialect", "old", "new", "expected"),
    [
        ("bigquery", "SELECT a,b GROUP BY 1", "-- It's new\r\nSELECT a, /* x */\n  b # y\nGROUP\n  BY 1\n", True),
        (
            "bigquery",
            "SELECT {{ds}}{% if x %}, 1{% endif %}",
            "{# it's #}SELECT {{ ds }}\n{% if x %}\n, 1\n{% endif %}",
            True,
        ),
        ("bigquery", "BEGIN CALL a(1); END", "BEGIN\n  CALL a( 1 ); -- Why\nEND", True),
        ("bigquery", "SELECT '-- a'", "SELECT '-- b'", False),
        ("bigquery", "SELECT '''it's /* a */'''", "SELECT '''it's /* b */'''", False),
        ("bigquery", "SELECT 'a b', `c d`", "SELECT 'a  b', `c d`", False),
        ("bigquery", "SELECT a b", "SELECT ab", False),
        ("bigquery", "SELECT a -- x\n, b", "SELECT a -- x , b", False),
        ("bigquery", "SELECT a{{ x }}", "SELECT a {{ x }}", False),
        ("bigquery", "SELECT {{ f('{# a #}') }}", "SELECT {{ f('{# b #}') }}", False),
        ("bigquery", "-- {% set x = 1 %}\nSELECT {{ x }}", "-- {% set x = 2 %}\nSELECT {{ x }}", False),
        ("bigquery", "SELECT {{ x }}", "SELECT -- {{ x }}", False),
        ("bigquery", "SELECT 'a", "SELECT 'b", False),
        ("postgres", "SELECT a # 1", "SELECT a # 2", False),
        ("postgres", "SELECT $$ -- a $$", "SELECT $$ -- b $$", False),
    ],
)
def test_what_is_only_formatting(dialect, old, new, expected):
    assert is_reformatted(old, new, dialect) is expected
