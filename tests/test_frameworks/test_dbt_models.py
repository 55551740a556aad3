"""dbt's models: the tables that they build, and where `ref` and `source` lead."""

import pytest
import yaml

from catalog_sync.frameworks.dbt.profiles import production_target
from catalog_sync.lineage.graph import Graph
from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.model.secrets import Secrets
from catalog_sync.project.inventory import Inventory
from catalog_sync.project.project import Project
from catalog_sync.warehouses.platforms import find_platform

FILES = {
    "dbt_project.yml": """
        name: shop
        profile: shop
        vars: {wide: false, since: "{{ modules.datetime.date.today() }}"}
        models: {shop: {marts: {+schema: marts}}}""",
    "models/schema.yml": """
        sources:
          - {name: raw, tables: [{name: orders}, {name: people, identifier: users}]}
          - {name: own, database: "{{ target.project }}-in", schema: "{{ target.schema }}_in", tables: [{name: log}]}
        models:
          - {name: renamed, description: Text, config: {alias: other_name}}
          - {name: totals, description: Text}
          - {name: plans, latest_version: 1, versions: [{v: 1}, {v: 2}]}
        snapshots: [{name: kept, config: {schema: old}}]""",
    "models/plain.sql": "SELECT 1 AS id",
    "models/renamed.sql": "SELECT 1 AS id",
    "models/plans.sql": "SELECT 1 AS id",
    "models/plans_v2.sql": "SELECT 1 AS id",
    "models/described.sql": "SELECT 1 AS id",
    "models/described.yml": "version: 1\ntable: {dataset_id: real, name: name}",
    "models/marts/totals.sql": "{{ config(alias='sums') }} SELECT 1 AS id",
    "models/inlined.sql": "{{ config(materialized='ephemeral') }} SELECT n AS id FROM {{ source('raw', 'orders') }} --",
    "seeds/codes.csv": "id\n1",
    "snapshots/history.sql": "{% snapshot past %}{{ config(target_schema='snap') }} SELECT 1 AS id {% endsnapshot %}",
    "macros/all.sql": """
        {% macro tidy(column) %}{{ return(adapter.dispatch('tidy')(column)) }}{% endmacro %}
        {% macro default__tidy(column) %}{{ _trim(column) }}{% endmacro %}
        {% macro _trim(column) %}TRIM({{ column }}){% endmacro %}""",
}


@pytest.fixture
def dbt(project):
    project.config(root="dbt", directories=["models", "snapshots"], defaults={"dataset_id": "prod"})
    for path, text in FILES.items():
        project.write(f"dbt/{path}", text)
    return project


def graph_of(project):
    graph = Graph(Inventory(Project(project.root, Secrets({}), find_platform)))
    return graph, {model.path.rpartition("/")[2].partition(".")[0]: model for model in graph.inventory.models}


def read(project, sql):
    project.write("dbt/models/a.sql", sql)
    graph, models = graph_of(project)
    (output,) = graph.analysis(models["a"]).outputs.values()
    columns = {name: sorted(f"{o.table.table}.{o.column}" for o in value.origins) for name, value in output.row.walk()}
    return {str(name).removeprefix("my-project.") for name in output.inputs}, columns


@pytest.mark.parametrize(
    ("call", "table"),
    [
        ("ref('plain')", "prod.plain"),
        ("ref('shop', 'totals')", "prod_marts.sums"),
        ("ref('renamed')", "prod.other_name"),
        ("ref('described')", "real.name"),
        ("ref('plans')", "prod.plans_v1"),
        ("ref('plans', v=2)", "prod.plans_v2"),
        ("ref('codes')", "prod.codes"),
        ("ref('past')", "snap.past"),
        ("ref('kept')", "prod_old.kept"),
        ("ref('inlined')", "raw.orders"),
        ("source('raw', 'people')", "raw.users"),
        ("source('own', 'log')", "my-project-in.prod_in.log"),
        ("this.schema ~ '.' ~ target.name ~ env_var('NOT_SET', '_b')", "prod.prod_b"),
    ],
)
def test_a_reference_leads_to_the_table_that_dbt_builds(dbt, call, table):
    assert read(dbt, f"-- depends_on: {{{{ {call} }}}}\nSELECT id FROM {{{{ {call} }}}}")[0] == {table}


def test_an_incremental_model_reads_what_either_build_does_but_not_itself(dbt):
    sql = """{{ config(materialized='incremental', post_hook=grant(this)) }}
        SELECT o.id, {{ 'p.n + old.n' if is_incremental() else 'o.n' }} AS n FROM {{ source('raw', 'orders') }} AS o
        {% if is_incremental() %}, {{ source('raw', 'people') }} AS p, {{ this }} AS old {% endif %}"""
    assert read(dbt, sql) == ({"raw.orders", "raw.users"}, {"id": ["orders.id"], "n": ["orders.n", "users.n"]})


def test_macros_variables_and_ephemeral_models_keep_the_lineage(dbt):
    sql = """{% if execute %}{{ log('Building', info=true) }}{% endif %}
        SELECT {{ tidy('id') }} AS id, {{ dbt_utils.generate_surrogate_key(['id']) }} AS key
        {% if var('wide') %}, 1 AS never{% endif %} FROM {{ ref('inlined') }}
        WHERE '{{ var("since") }}' > '{{ env_var("DBT_ENV_SECRET_A") }}' LIMIT {{ var('n') }}"""
    assert read(dbt, sql) == ({"raw.orders"}, {"id": ["orders.n"], "key": ["orders.n"]})
    assert list(read(dbt, "{{ dbt_utils.date_spine('day', 'CURRENT_DATE', 'CURRENT_DATE') }}")[1]) == ["date_day"]
    assert list(read(dbt, "SELECT * FROM {{ ref('past') }}")[1])[:2] == ["id", "dbt_scd_id"]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ("dbt_utils.star(ref('plain'))", "call the macro `dbt_utils.star`, which only dbt can run"),
        ("run_query('SELECT 1').rows[0][0]", "call the macro `run_query`, which only dbt can run"),
        ("var('table')", "use `var('table')`, which `sql.vars` does not give"),
        ("ref(var('table'))", "use `var('table')`, which `sql.vars` does not give"),
        ("env_var('DBT_ENV_SECRET_A')", "use `env_var('DBT_ENV_SECRET_A')`, which is not set, or is a secret"),
        ("ref('gone')", "refer to `gone`, which is not in the dbt project"),
        ("ref('other', 'plain')", "refer to a model of the package `other`, which only dbt can find"),
    ],
)
def test_what_only_dbt_knows_is_named_and_never_guessed(dbt, monkeypatch, call, cause):
    monkeypatch.setenv("DBT_ENV_SECRET_A", "shop.secret")
    with pytest.raises(NotUnderstood) as caught:
        read(dbt, f"SELECT id FROM {{{{ {call} }}}}")
    assert caught.value.cause == cause


def test_a_reference_needs_the_targets_dataset_unless_the_projects_macro_does_without(dbt):
    dbt.config(root="dbt", directories=["models"])
    with pytest.raises(NotUnderstood, match=r"defaults\.dataset_id"):
        read(dbt, "SELECT id FROM {{ ref('totals') }}")
    dbt.write("dbt/macros/names.sql", "{% macro generate_schema_name(name, node) %} x_{{ name }} {% endmacro %}")
    assert read(dbt, "SELECT id FROM {{ ref('totals') }}")[0] == {"x_marts.sums"}


def test_a_model_has_the_name_that_import_gives_it(dbt):
    graph, models = graph_of(dbt)
    built = [graph.built_table(models[name])[0] for name in ("totals", "renamed")]
    assert graph.entry(models["inlined"]) is None and "ephemeral" in graph.why_no_table(models["inlined"])
    dbt.cli("import", "dbt", "dbt")
    files = (dbt.root / f"dbt/models/{name}.yml" for name in ("marts/totals", "renamed"))
    tables = [yaml.safe_load(file.read_text())["table"] for file in files]
    names = [f"{table.get('dataset_id', 'prod')}.{table['name']}" for table in tables]
    assert names == list(map(str, built)) == ["prod_marts.sums", "prod.other_name"]


def test_a_table_is_found_under_a_name_that_no_sql_file_has(dbt):
    assert read(dbt, "SELECT * FROM {{ ref('renamed') }}")[1] == {"id": ["other_name.id"]}
    graph, models = graph_of(dbt)
    assert graph.mentioning("other_name", list(models.values())) == [models["a"]]


@pytest.mark.parametrize("changed", ["macros/all.sql", "models/inlined.sql"])
def test_a_change_to_a_macro_or_an_ephemeral_model_is_a_change_to_those_that_use_it(dbt, changed):
    dbt.write("dbt/models/described.sql", "SELECT {{ tidy('id') }} AS id FROM {{ ref('inlined') }}")
    dbt.write("dbt/models/plain.yml", "version: 1\ntable: {name: plain}")
    dbt.commit()
    dbt.write(f"dbt/{changed}", FILES[changed] + " ")
    assert dbt.cli("validate", "--base", "HEAD").outcomes.keys() == {"described"}


@pytest.mark.parametrize(
    ("outputs", "target"),
    [
        ("{dev: &a {project: p, dataset: a}, prod_ci: *a, prod: {<<: *a, dataset: b}}", ("prod", "p", "b")),
        ("""{main: {database: "{{ env_var('NOT_SET') }}", schema: s}}""", ("main", "", "s")),
        ("{dev: {project: p, dataset: a}}", None),
    ],
)
def test_the_production_target_is_read_from_a_profile(dbt, outputs, target):
    assert production_target(dbt.root, "dbt") is None
    dbt.write("dbt/profiles.yml", f"shop: {{target: dev, outputs: {outputs}}}")
    assert production_target(dbt.root, "dbt") == target


@pytest.mark.parametrize(
    ("sql", "columns"),
    [
        (
            "{{ dbt_utils.unpivot(ref('wide'), cast_to='int', exclude=['id'], remove=['c'], field_name='year') }}",
            "id:id year: value:a,b",
        ),
        (
            "{{ dbt_utils.union_relations([ref('plain'), ref('wide')], exclude=['a', 'b'], where='id > 0') }}",
            "_dbt_source_relation: id:id,id c:c",
        ),
    ],
)
def test_macros_that_list_a_tables_columns_are_followed(dbt, sql, columns):
    dbt.write("dbt/models/wide.sql", "SELECT 1 AS id, 2 AS a, 3 AS b, 4 AS c")
    found = read(dbt, sql)[1].items()
    assert (
        " ".join(f"{name}:{','.join(origin.split('.')[1] for origin in origins)}" for name, origins in found) == columns
    )


@pytest.mark.parametrize(
    ("path", "old", "new", "selected"),
    [
        ("models/schema.yml", "identifier: users", "identifier: members", {"people"}),
        ("models/schema.yml", "{name: raw,", "{name: raw, schema: landing,", {"people", "orders"}),
        ("models/schema.yml", "alias: other_name", "alias: third_name", {"names"}),
        ("models/schema.yml", "description: Text", "description: Other", set()),
        ("dbt_project.yml", "wide: false", "wide: true", {"people", "orders", "names", "name"}),
        ("dbt_project.yml", "name: shop", "name: shop  # Ours", set()),
        ("macros/all.sql", "TRIM({{ column }})", "{% endmacro %}{% macro generate_alias_name(a, b) %}x", None),
    ],
)
def test_a_change_to_dbts_settings_selects_the_models_that_it_may_affect(dbt, path, old, new, selected):
    for name, call in {
        "people": "source('raw', 'people')",
        "orders": "ref('inlined')",
        "names": "ref('renamed')",
    }.items():
        dbt.write(f"dbt/models/reads_{name}.sql", f"SELECT id FROM {{{{ {call} }}}}")
        dbt.write(f"dbt/models/reads_{name}.yml", f"version: 1\ntable: {{name: {name}}}")
    dbt.commit()
    dbt.write(f"dbt/{path}", FILES[path].replace(old, new))
    names = {table["name"].split(".")[2] for table in dbt.cli("validate", "--base", "HEAD").json["tables"]}
    assert names == ({"people", "orders", "names", "name"} if selected is None else selected)


def test_nothing_is_drafted_for_a_model_that_builds_no_table(dbt):
    off = dbt.write("dbt/models/off.sql", "{{ config(enabled=false) }} SELECT 1 AS id")
    result = dbt.cli("draft", off, "dbt/models/inlined.sql", "dbt/models/plain.sql")
    assert [file["path"] for file in result.json["files"]] == ["dbt/models/plain.yml"]
    assert result.rules.count("not-edited") == 2
