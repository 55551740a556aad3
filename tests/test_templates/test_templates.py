"""Airflow's Jinja and Python's placeholders, with values that are given and values that are not."""

from datetime import datetime, timezone
from pathlib import Path

import pytest

from catalog_sync.lineage.sql_files import load_script, render_file
from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.model.table import TableName

NOW = datetime(2024, 3, 15, 18, 30, tzinfo=timezone.utc)


def read(sql, **settings):
    """Return the tables that the SQL reads, and the columns that each of its own is made of."""
    script = load_script(Path(), "a.sql", settings, "bigquery", TableName("home", "", ""), text=sql)
    (output,) = script.analyse().outputs.values()
    columns = {name: sorted(origin.column for origin in value.origins) for name, value in output.row.walk()}
    return {str(name).removeprefix("home.") for name in output.inputs}, columns


def refusal(sql, **settings):
    with pytest.raises(NotUnderstood) as caught:
        read(sql, **settings)
    return caught.value


def rendered(text, **settings):
    ((texts, *_),) = render_file(Path(), "a.sql", settings, "bigquery", [NOW], text=text)
    return texts[0]


ORDERS = {"shop.orders"}, {"id": ["id"]}


@pytest.mark.parametrize(
    ("expression", "cause", "needs"),
    [
        ("params.env", "use `params.env`, which `sql.params` does not give", "params.env"),
        ("params['env'] | upper", "use `params.env`, which `sql.params` does not give", "params.env"),
        ("params.get('env')", "use `params.env`, which `sql.params` does not give", "params.env"),
        ("params.env.lower()", "use `params.env`, which `sql.params` does not give", "params.env"),
        ("(params.env ~ '_a').replace('_', '')", "use `params.env`, which `sql.params` does not give", "params.env"),
        ("(params.env ~ 'a')[:3]", "use `params.env`, which `sql.params` does not give", "params.env"),
        ("{'a': 'b'}[params.env]", "use `params.env`, which `sql.params` does not give", "params.env"),
        ("'a' if params.env ~ '' == 'x' else 'b'", "use `params.env`, which `sql.params` does not give", "params.env"),
        ("'a' if params.env ~ '' else 'b'", "use `params.env`, which `sql.params` does not give", "params.env"),
        ("'%s%d' % (ds, params.env)", "use `params.env`, which `sql.params` does not give", "params.env"),
        ("{'a': 1}.b", "use `b`, which catalog-sync cannot work out", None),
        ("dag_run.conf.get('t', 'a')", "use `dag_run.conf`, which only the run knows", None),
        ("var.json.app.env", "use `var.json.app.env`, which `sql.vars` does not give", "vars.app.env"),
        ("var.value.get('env')", "use `var.value.env`, which `sql.vars` does not give", "vars.env"),
        ("env.strip()", "use `env`, which `sql.values` does not give", "values.env"),
        ("names.pick(1)", "call `names.pick`, which `sql.functions` does not give", "functions.names.pick"),
        ("macros.own.f()", "call `macros.own.f`, which `sql.functions` does not give", "functions.macros.own.f"),
        ("'a' | tidy", "call `tidy`, which `sql.functions` does not give", "functions.tidy"),
        ("dag_run.conf['table']", "use `dag_run.conf.table`, which only the run knows", None),
        ("dag_run.conf.t | default('a')", "use `dag_run.conf.t`, which only the run knows", None),
        ("ti.xcom_pull(task_ids='a')", "use `ti.xcom_pull`, which only the run knows", None),
        ("['a', 'b'] | random", "use `random`, which only the run knows", None),
        ("lipsum(1)", "use `lipsum`, which only the run knows", None),
        ("macros.datetime.now().hour", "have a table or a column that depends on the time of the run", None),
    ],
)
def test_a_missing_value_is_named_in_a_table_and_harmless_in_a_string(expression, cause, needs):
    error = refusal(f"SELECT id FROM `shop.t{{{{ {expression} }}}}`")
    assert (error.cause, error.needs) == (cause, (needs,) if needs else ())
    assert read(f"SELECT id FROM shop.orders WHERE a = '{{{{ {expression} }}}}'") == ORDERS


def test_every_value_that_is_missing_outside_a_string_is_needed():
    sql = """SELECT '{{ params.day }}' AS day {% for name in names %}, {{ name }}{% endfor %}
        FROM `{{ project }}.{{ params.env }}.a` {% if is_init() %}{% else %}, {{ var.value.other }}{% endif %}"""
    assert set(refusal(sql).needs) == {
        "values.names",
        "values.project",
        "params.env",
        "vars.other",
        "functions.is_init",
    }


def test_a_function_returns_its_setting_whatever_its_arguments():
    functions = {"is_init": False, "metrics.calculate": "shop.orders", "macros.own.column": "id"}
    sql = """SELECT {{ macros.own.column() }} FROM {{ metrics.calculate(params.unset, by=['a']) }}
        {% if is_init() %}, shop.old{% endif %} WHERE day = '{{ macros.ds_add(ds, 1) }}'"""
    assert read(sql, functions=functions) == ORDERS


@pytest.mark.parametrize(
    ("expression", "text"),
    [
        ("data_interval_start.in_timezone('Asia/Seoul').strftime('%Y%m%d')", "20240316"),
        ("logical_date.subtract(months=1).end_of('month') | ds", "2024-02-29"),
        ("logical_date.start_of('week').to_datetime_string()", "2024-03-11 00:00:00"),
        ("dag_run.logical_date.date().add(days=1).format('YYYY[Q]Q_MMDD')", "2024Q1_0316"),
        ("(logical_date + macros.dateutil.relativedelta.relativedelta(day=1)).to_date_string()", "2024-03-01"),
        ("(prev_data_interval_end_success - macros.timedelta(hours=1)).hour", "17"),
        ("macros.ds_format(macros.ds_add(ds, days=-1), '%Y-%m-%d', '%d')", "14"),
        ("params.env | default('prod')", "prod"),
        ("var.value.get('env', 'prod')", "prod"),
    ],
)
def test_airflows_expressions_have_airflows_values(expression, text):
    assert rendered(f"{{{{ {expression} }}}}") == text


@pytest.mark.parametrize(
    "rest",
    [
        "WHERE a = '{{ macros.ds_add(params.start, -7) }} {{ conn.db.extra_dejson.get('a', 1) }} {{ -params.n * 2 }}'",
        "WHERE a = '{{ '%02d' % params.n }} {{ macros.uuid.uuid4() }} {{ logical_date.add(days=params.n) | ds }}'",
        "LIMIT {{ params.n }} OFFSET {{ params.n * 2 }}",
        "WHERE day > CURRENT_DATE() - INTERVAL {{ params.days }} DAY",
        "WHERE a IN {{ codes }} AND b IN ({{ codes | join(', ') }}) AND c IN UNNEST({{ codes }})",
        "WHERE a BETWEEN {{ low }} AND {{ dag_run.conf.high | int }} AND MOD(b, {{ n }}) = 0",
        "WHERE a IN ({% for code in codes %}'{{ code }}'{{ ',' if not loop.last }}{% endfor %})",
        "{% if not params.all %}WHERE day = '{{ ds }}'{% endif %}",
        "{% if env == 'a' %}WHERE ({% endif %} {% if env != 'a' %}{% else %}a){% endif %}",
    ],
)
def test_a_missing_value_that_only_picks_rows_is_harmless(rest):
    assert read(f"SELECT id FROM shop.orders {rest}") == ORDERS


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT {{ x }} AS id FROM shop.orders",
        "SELECT id * {{ x }} AS id FROM shop.orders",
        "SELECT id FROM shop.orders WHERE {{ x }}",
        "SELECT id FROM shop.orders WHERE a BETWEEN 1 AND 2 AND ({{ x }})",
        "SELECT id FROM shop.orders WHERE a = 1 {{ x }}",
        "SELECT id FROM shop.orders WHERE a IN (SELECT a FROM shop.b, {{ x }})",
        "SELECT id FROM shop.orders WHERE a IN ({{ x.ids_sql }})",
        "SELECT id FROM shop.orders WHERE a > {{ x() }}",
        "SELECT id FROM shop.orders JOIN shop.b ON a = b, {{ x }}",
        "SELECT {% if x %}a{% else %}b{% endif %} AS id FROM shop.orders",
        "SELECT {% if x %}a, b{% else %}b, a{% endif %} FROM shop.orders",
        "SELECT id FROM shop.orders {% if x.a and not x.b %}WHERE a IN (SELECT a FROM shop.b){% endif %}",
        "SELECT {{ 'a' if x(key=1) and not x(key=2) else 'b' }} AS id FROM shop.orders",
        "SELECT {{ 'abc'[:x] }} AS id FROM shop.orders",
        "SELECT id {% for a, b in x.items() %}, 1 AS c{% endfor %} FROM shop.orders",
        "SELECT id FROM shop.orders {% for n in range(9) %}{% if x[n] %} {% endif %}{% endfor %}",
    ],
)
def test_a_missing_value_that_could_change_columns_or_lineage_is_refused(sql):
    assert refusal(sql).needs[0].split(".")[1] == "x"


def test_lineage_that_depends_on_the_time_is_refused():
    assert "time" in str(refusal("SELECT {{ 'a' if logical_date.day == 1 else 'b' }} AS id FROM shop.orders"))


VALUES = {"name": "a", "n": 7, "0": "zero", "2": "two", "day": "2020-01-02", "config": {"project": "p"}}


@pytest.mark.parametrize(
    ("style", "text", "filled"),
    [
        ("format", "{name} {name!r} {n:03d} {0} {} {day:%Y%m%d}", "a 'a' 007 zero zero 20200102"),
        ("format", "{config.project} {config[project]} {config['project']} t${n}", "p p p t$7"),
        ("format", r"r'\d{{4}}' '{{\"a\": {{\"b\": {n}}}}}'", r"r'\d{4}' '{\"a\": {\"b\": 7}}'"),
        ("format", r"""r'\d{2}\p{L}a{4}b{1,3}' '{"a": {"b": 1}}' '{unset}' -- {unset}""", None),
        ("dollar", "${name} $name ${config.project} $$name t$$${n} ${unset:-b}", "a a p $name t$7 b"),
        ("dollar", r"""'$.a' '$[0]' r'^\d{4}$' `t$20240101` `t$__NULL__` '$unset ${unset}' {{ name }}""", None),
    ],
)
def test_placeholders_are_filled_in_as_python_does(style, text, filled):
    assert rendered(text, placeholders=style, values=VALUES) == (filled or text)


@pytest.mark.parametrize(
    ("style", "sql", "needs"),
    [
        (
            "format",
            "SELECT '{a}' AS a -- it's\nFROM `{project}.{0}.{c.t}`",
            ["values.project", "values.0", "values.c.t"],
        ),
        ("format", "SELECT {pick(1)} FROM shop.orders", ["functions.pick"]),
        ("dollar", "SELECT '$a' AS a FROM `${project}.$dataset.t`", ["values.project", "values.dataset"]),
    ],
)
def test_a_placeholder_with_no_value_is_needed_outside_a_string(style, sql, needs):
    assert list(refusal(sql, placeholders=style).needs) == needs


@pytest.mark.parametrize(("style", "text"), [("jinja", "{a}"), ("format", "{{a}}"), ("format", "{', '.join(a)}")])
def test_a_placeholder_that_is_left_is_not_taken_for_a_struct(style, text):
    assert "sql.placeholders" in refusal(f"SELECT {text} AS id FROM shop.orders", placeholders=style).cause


def test_a_placeholder_for_a_shard_a_partition_or_a_constant_needs_no_value():
    sql = "SELECT {a!r} AS a FROM `shop.events_{day:%Y%m%d}`, `shop.orders${day}` LIMIT {n}"
    assert read(sql, placeholders="format") == ({"shop.events_20240315", "shop.orders"}, {"a": []})


@pytest.mark.parametrize(
    ("style", "name"), [("format", "{kind}_base"), ("dollar", "${kind}_base"), ("jinja", "{{ kind ~ '_base' }}")]
)
def test_a_directory_has_its_own_style_and_a_name_that_is_put_together_is_found(project, style, name):
    own = {"path": "dw1", "sql": {"placeholders": style, "functions": {"is_init": False}}}
    project.config(sql={"values": {"kind": "daily"}}, directories=[own])
    project.write("dags/sql/dw1/first.sql", f"CREATE VIEW shop.{name} AS SELECT 1 AS id")
    project.model("shop.a", columns={"typo": "Text"}, sql=f"SELECT * FROM shop.{name}")
    assert "column-in-sql" in project.cli("validate", expect=1).rules
