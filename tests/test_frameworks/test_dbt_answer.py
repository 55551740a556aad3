"""What the real dbt says of a project: its tables, their descriptions and their SQL."""

import json
import shutil
from dataclasses import replace

import pytest

from catalog_sync.frameworks.dbt.framework import Dbt
from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.sql.branches import read_node
from catalog_sync.templates.moments import MOMENTS

from .dbt_shop import FILES, write_files


@pytest.fixture(scope="module")
def shop(dbt_shop):
    return Dbt().ask(dbt_shop)


@pytest.fixture
def ask_again(dbt_shop, tmp_path):
    """Asks about a copy of the project, with edits to its files and to its saved manifest."""

    def ask_again(files=(), old="", new="", **request):
        shutil.copytree(dbt_shop.root, tmp_path, dirs_exist_ok=True)
        write_files(tmp_path / "dbt", dict(files))
        saved = tmp_path / dbt_shop.manifest
        assert old in saved.read_text()
        saved.write_text(saved.read_text().replace(old, new))
        return Dbt().ask(replace(dbt_shop, root=tmp_path, **request))

    return ask_again


def node_of(answer, key):
    (node,) = [node for node in answer.nodes if node.key in (f"dbt/{key}", f"dbt/models/{key}.sql")]
    return node


def short(name):
    return str(name).removeprefix("my-project.")


def read(answer, key, text=None):
    """Give the tables that a node's SQL reads, and where each of its columns comes from."""
    node = node_of(answer, key)
    script = read_node(answer.render(node, MOMENTS, text), "bigquery", node.table, node.table)
    (output,) = script.analyse().outputs.values()
    columns = {name: sorted(f"{o.table.table}.{o.column}" for o in value.origins) for name, value in output.row.walk()}
    return set(map(short, output.inputs)), columns


def test_every_node_has_the_name_that_dbt_gives_it_in_production(shop):
    assert {node.key.removeprefix("dbt/"): node.why_no_table or short(node.table) for node in shop.nodes} == {
        "dbt_packages/helpers-main/models/sizes.sql": "shop.sizes",
        "models/archive/taxes.sql": "it is disabled",
        "models/base.sql": "shop.base",
        "models/eu/rates.sql": "it is disabled",
        "models/fees.sql": "shop.fees",
        "models/finance/costs.sql": "finance.costs",
        "models/late.sql": "shop.late",
        "models/marts/people.sql": "shop_marts.people",
        "models/orders.sql": "shop.orders",
        "models/plans.sql": "shop.plans_v1",
        "models/plans_v2.sql": "shop.plans_v2",
        "models/renamed.sql": "shop.other_name",
        "models/report.sql": "shop.report",
        "models/scores.py": "shop.scores",
        "models/sources.yml#own.log": "my-project-in.inbox.log",
        "models/sources.yml#raw.gone": "it is disabled",
        "models/sources.yml#raw.orders": "raw.orders",
        "models/sources.yml#raw.people": "raw.users",
        "models/steps/step.sql": "it is ephemeral, so it has no table",
        "models/us/rates.sql": "shop.rates_us",
        "models/us/taxes.sql": "shop.taxes",
        "models/wide.sql": "shop.wide",
        "seeds/codes.csv": "shop.codes",
        "snapshots/history.sql#notes": "shop.notes",
        "snapshots/history.sql#past": "snap.past",
        "snapshots/more.yml#kept": "shop_old.kept",
    }
    assert {node.table.table for node in shop.nodes if node.is_unplaced} == {"sizes", "codes", "notes", "past", "kept"}
    assert [node.key for node in shop.nodes if not node.has_sql and not node.is_source] == ["dbt/models/scores.py"]
    assert not shop.problems


def test_dependencies_and_sql_lead_to_the_live_tables_through_ephemeral_models(shop):
    tables = {"shop.base", "finance.costs", "shop_marts.people", "shop.taxes", "shop.rates_us", "shop.fees"}
    assert set(map(short, node_of(shop, "report").inputs)) == tables
    assert read(shop, "report") == (tables, {"id": ["base.amount"]})
    assert list(map(short, node_of(shop, "models/scores.py").inputs)) == ["shop.base"]


@pytest.mark.parametrize(
    ("key", "column", "text", "typed_at", "steps"),
    [
        ("base", "", "One row per order.", "schema.yml:3", "models 0"),
        ("base", "id", "The order's number.", "blocks.md:3", None),
        ("base", "billing.city", "Where the bill goes.", "schema.yml:8", "models 0 columns 1"),
        ("base", "note", "", "schema.yml:10", "models 0 columns 2"),
        ("base", "amount", "In euros.", "schema.yml:12", None),
        ("wide", "a", "Shared as a column.", "schema.yml:15", None),
        ("wide", "b", "Shared as a text.", "schema.yml:16", None),
        ("wide", "c", "Shared as a text.", "schema.yml:17", None),
        ("wide", "id", "Shared as a column.", "schema.yml:15", None),
        ("plans", "", "Of every version.", "schema.yml:23", None),
        ("plans_v2", "", "Of the second.", "schema.yml:28", "models 3 versions 1"),
        ("plans_v2", "id", "In both.", "schema.yml:25", None),
        ("plans_v2", "price", "New.", "schema.yml:28", "models 3 versions 1 columns 1"),
        ("marts/people", "", "Live.", "schema.yml:30", "models 5"),
        ("us/taxes", "", "Of the States.", "schema.yml:31", "models 6"),
        ("fees", "", "", "fees.sql:1", None),
        ("seeds/codes.csv", "", "The codes.", "schema.yml:33", "seeds 0"),
        ("snapshots/more.yml#kept", "", "Each state of a fee.", "more.yml:3", "snapshots 0"),
        ("models/sources.yml#raw.orders", "", "As the shop sends them.", "sources.yml:5", "sources 0 tables 0"),
        ("dbt_packages/helpers-main/models/sizes.sql", "", "Of the package.", "schema.yml:1", None),
    ],
)
def test_a_text_has_its_place_and_can_be_edited_only_where_it_is_typed_once(shop, key, column, text, typed_at, steps):
    (found,) = [description for description in node_of(shop, key).descriptions if description.column == column]
    assert found.text == text
    assert f"{found.text_location.path}:{found.text_location.line}".endswith(f"/{typed_at}")
    assert " ".join(map(str, found.steps)) == (f"{steps} description" if steps else "")


def test_a_text_that_has_changed_since_the_manifest_was_saved_cannot_be_edited(ask_again):
    answer = ask_again({"models/schema.yml": FILES["models/schema.yml"].replace("per order", "per sale")})
    assert node_of(answer, "base").descriptions[0].steps == ()


def test_meta_gives_the_other_keys_of_a_sidecar(shop, ask_again):
    assert node_of(shop, "models/sources.yml#raw.orders").descriptions[0].keys == {"tags": ["raw"]}
    assert {d.column: d.keys for d in node_of(shop, "base").descriptions if d.keys} == {
        "billing.city": {"tags": ["pii"]}
    }
    (problem,) = ask_again(old='{"tags": ["pii"]}', new='"pii"').problems
    assert (problem.rule, str(problem.location)) == ("wrong-type", "dbt/models/schema.yml:7:9")


@pytest.mark.parametrize(
    ("key", "columns"),
    [
        ("seeds/codes.csv", "id,long name"),
        ("snapshots/history.sql#past", "id,dbt_scd_id,dbt_updated_at,dbt_valid_from,dbt_valid_to"),
        ("snapshots/history.sql#notes", "note,dbt_scd_id,dbt_updated_at,dbt_valid_from,ended,dbt_is_deleted"),
        ("dbt_packages/helpers-main/models/sizes.sql", "w2,h3"),
    ],
)
def test_seeds_snapshots_and_packages_models_have_their_columns(shop, key, columns):
    assert ",".join(read(shop, key)[1]) == columns
    assert ",".join(read(shop, key, FILES[key.partition("#")[0]])[1]) == columns


@pytest.mark.parametrize(
    ("call", "table"),
    [
        ("ref('shop', 'renamed')", "shop.other_name"),
        ("ref('helpers', 'sizes')", "shop.sizes"),
        ("ref('plans')", "shop.plans_v1"),
        ("ref('plans', v=2)", "shop.plans_v2"),
        ("ref('codes')", "shop.codes"),
        ("ref('kept')", "shop_old.kept"),
        ("source('raw', 'people')", "raw.users"),
        ("source('own', 'log')", "my-project-in.inbox.log"),
        ("target.dataset ~ '.' ~ target.name ~ env_var('NOT_SET', '_b')", "shop.prod_b"),
    ],
)
def test_a_reference_leads_to_the_table_that_dbt_builds(shop, call, table):
    assert read(shop, "fees", f"SELECT id FROM {{{{ {call} }}}}")[0] == {table}


@pytest.mark.parametrize(
    ("sql", "columns"),
    [
        ("SELECT {{ helpers.pick('a', 'b') }} AS x FROM {{ ref('wide') }}", {"x": ["wide.b"]}),
        (
            "SELECT {{ dbt.hash(dateadd('day', 'a', 'b')) }} AS x, CAST(c AS {{ type_string() }}) AS y FROM shop.wide",
            {"x": ["wide.a", "wide.b"], "y": ["wide.c"]},
        ),
        (
            "SELECT a FROM shop.wide WHERE '{{ var('since') }}' > '{{ env_var('NOT_SET') }}' LIMIT {{ var('n') }}",
            {"a": ["wide.a"]},
        ),
        (
            "SELECT {{ dbt_utils.star(ref('wide'), 'w', except=['a']) }} FROM (SELECT a, b FROM shop.wide) AS w",
            {"b": ["wide.b"]},
        ),
        (
            "{{ dbt_utils.unpivot('(SELECT id, a, c FROM s.wide)', exclude=['id'], remove=['c'], field_name='year') }}",
            {"id": ["wide.id"], "year": [], "value": ["wide.a"]},
        ),
        (
            "SELECT id FROM ({{ dbt_utils.union_relations(['(SELECT id FROM a.b)', '(SELECT id FROM a.c)']) }})",
            {"id": ["b.id", "c.id"]},
        ),
    ],
)
def test_macros_and_variables_keep_the_lineage(shop, sql, columns):
    assert read(shop, "fees", sql)[1] == columns


def test_an_incremental_model_reads_what_either_build_does_but_not_itself(ask_again):
    sql = """{{ config(post_hook=grant(this)) }}
        SELECT o.id, {{ 'p.n + old.n' if is_incremental() else 'o.n' }} AS n FROM {{ source('raw', 'orders') }} AS o
        {% if is_incremental() and not should_full_refresh() %},
        {{ source('raw', 'people') }} AS p, {{ this }} AS old {% endif %}"""
    assert read(ask_again(), "fees", sql)[0] == {"raw.orders"}
    answer = ask_again(old='"materialized": "view"', new='"materialized": "incremental"')
    assert read(answer, "fees", sql) == (
        {"raw.orders", "raw.users"},
        {"id": ["orders.id"], "n": ["orders.n", "users.n"]},
    )


@pytest.mark.parametrize("expression", ["run_started_at.now()", "modules.datetime.date.min.today()"])
def test_the_clock_stands_still(shop, expression):
    (rendering,) = shop.render(node_of(shop, "fees"), MOMENTS[:1], f"{{{{ {expression}.strftime('%Y-%m-%d') }}}}")
    assert rendering.texts == ["2024-03-15"]


def test_meta_require_reads_a_models_meta(shop):
    assert list(read(shop, "steps/step", "SELECT 1 AS {{ config.meta_require('key') }}")[1]) == ["amount"]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ("dbt_utils.star(ref('base'), prefix='a')", "call the macro `dbt_utils.star`, which only dbt can run"),
        ("dbt_utils.get_column_values(1)[0]", "call the macro `dbt_utils.get_column_values`, which only dbt can run"),
        ("run_query('SELECT 1').rows[0][0]", "call the macro `run_query`, which only dbt can run"),
        ("ref(var('table'))", "use `var('table')`, which `sql.vars` does not give"),
        ("env_var('DBT_ENV_SECRET_A')", "use `env_var('DBT_ENV_SECRET_A')`, which is not set, or is a secret"),
        ("ref('gone')", "refer to something that dbt lacks"),
        ("'a' * 10**10", "have a template that goes over the limits"),
    ],
)
def test_what_cannot_be_known_is_named_and_never_guessed(ask_again, monkeypatch, call, cause):
    monkeypatch.setenv("DBT_ENV_SECRET_A", "shop.secret")
    with pytest.raises(NotUnderstood) as caught:
        read(ask_again(), "fees", f"SELECT id FROM {{{{ {call} }}}}")
    assert caught.value.cause == cause


def test_the_settings_give_what_only_the_warehouse_knows(ask_again):
    answer = ask_again(sql={"functions": {"dbt_utils.get_column_values": ["x", "y"]}})
    sql = "SELECT {{ dbt_utils.get_column_values(ref('base'), 'note') | join(', ') }} FROM {{ ref('base') }}"
    assert list(read(answer, "fees", sql)[1]) == ["x", "y"]


def test_compiled_code_is_used_where_the_manifest_has_some(ask_again):
    start = '"unique_id": "model.shop.fees",'
    answer = ask_again(old=start, new=start + '"compiled_code": "SELECT a FROM shop.wide",')
    assert read(answer, "fees") == ({"shop.wide"}, {"a": ["wide.a"]})
    assert read(answer, "fees", "SELECT b FROM shop.wide")[1] == {"b": ["wide.b"]}


@pytest.mark.parametrize(("version", "columns"), [("1.11.0", ["amount", "tax"]), ("1.12.0", ["fee"])])
def test_a_file_of_variables_counts_for_the_versions_of_dbt_that_read_it(dbt_shop, ask_again, version, columns):
    installed = json.loads((dbt_shop.root / dbt_shop.manifest).read_text())["metadata"]["dbt_version"]
    answer = ask_again({"vars.yml": "vars: {measures: [fee]}"}, f'"{installed}"', f'"{version}"')
    assert list(read(answer, "orders")[1]) == columns


@pytest.mark.parametrize(
    ("edit", "altered"),
    [
        ({"files": {"dbt_project.yml": FILES["dbt_project.yml"].replace("amount, tax", "tax")}}, "orders"),
        ({"files": {"dbt_project.yml": FILES["dbt_project.yml"].replace("today()", "max")}}, ""),
        ({"sql": {"vars": {"height": 4}}}, "sizes"),
        ({"old": "TRIM(", "new": "UPPER("}, "late report"),
        ({"old": "AS id FROM {{ ref('base') }} --", "new": "AS id FROM {{ ref('base') }} LIMIT 1"}, "report step"),
        ({"old": '"alias": "fees"', "new": '"alias": "dues"'}, "dues kept report"),
        ({"old": "One row per order.", "new": "Other."}, ""),
        ({"files": {"seeds/codes.csv": "id;name\n"}}, "codes"),
    ],
)
def test_a_change_alters_the_fingerprints_of_just_the_models_that_use_it(shop, ask_again, edit, altered):
    other = ask_again(**edit)
    before = {node.key: shop.fingerprint(node) for node in shop.nodes}
    names = [node.table.table for node in other.nodes if other.fingerprint(node) != before[node.key]]
    assert " ".join(sorted(names)) == altered


@pytest.mark.parametrize(
    ("code", "edit"),
    [
        ("{{ env_var('REGION') }}", {}),
        ("{{ env_var('REG' ~ 'ION') }}", {}),
        ("{% if execute %}{{ ref('renamed') }}{% endif %}", {"old": "other_name", "new": "third_name"}),
        ("{{ ref('re' ~ 'named') }}", {"old": "other_name", "new": "third_name"}),
        ("{{ context['ti' ~ 'dy']('id') }}", {"old": "TRIM(", "new": "UPPER("}),
    ],
)
def test_a_fingerprint_covers_what_dbt_does_not_list(ask_again, monkeypatch, code, edit):
    found = []
    for region, edits in (("eu", {}), ("us", edit)):
        monkeypatch.setenv("REGION", "eu" if edit else region)
        answer = ask_again(**edits)
        node = node_of(answer, "fees")
        answer.entries[node.key]["raw_code"] = code
        found.append((answer.render(node, MOMENTS), answer.fingerprint(node)))
    assert found[0][0] != found[1][0] and found[0][1] != found[1][1]


def test_an_answer_needs_its_files_no_longer(ask_again, tmp_path):
    answer = ask_again()
    shutil.rmtree(tmp_path / "dbt")
    assert list(read(answer, "seeds/codes.csv")[1]) == ["id", "long name"]
    assert list(read(answer, "orders")[1]) == ["amount", "tax"]


def test_a_projects_folders_come_from_its_settings(tmp_path):
    settings = """{model-paths: [./sql/, "{{ env_var('NOT_SET', 'more') }}"], packages-install-path: vendor}"""
    write_files(tmp_path, {"dbt_project.yml": settings})
    assert {"sql", "more", "macros"} <= set(Dbt().own_folders(tmp_path))
    assert "models" not in Dbt().own_folders(tmp_path)
    assert Dbt().package_folders(tmp_path) == ["vendor"]
