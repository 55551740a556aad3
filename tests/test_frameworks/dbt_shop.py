"""A dbt project with many cases in it, since each `dbt parse` takes seconds."""

from textwrap import dedent

_ONE = "SELECT 1 AS id"

_SETTINGS = {
    "dbt_project.yml": """
        name: shop
        profile: shop
        vars:
          region: us
          measures: [amount, tax]
          since: "{{ modules.datetime.date.today() }}"
          helpers: {width: 2}
        dispatch: [{macro_namespace: helpers, search_order: [shop, helpers]}]
        models:
          shop:
            marts: {+schema: marts}
            eu: {+enabled: "{{ target.name == 'dev' }}"}
            archive: {+enabled: no}
            steps: {+materialized: "{{ 'ephemeral' if target.name == 'prod' else 'view' }}"}
        """,
    "profiles.yml": """
        shop:
          target: dev
          outputs:
            dev: &dev {type: bigquery, method: oauth, project: my-project, dataset: ana}
            prod:
              <<: *dev
              dataset: "{{ env_var('SHOP_DATASET', 'shop') }}"
              method: service-account
              keyfile: "{{ env_var('SHOP_KEYFILE') }}"
              threads: "{{ env_var('SHOP_THREADS') | as_number }}"
        """,
    ".dbtignore": "models/_old/\n",
    "macros/all.sql": """
        {% macro generate_schema_name(custom, node) %}
          {{ node.fqn[1] if node.fqn[1] == 'finance' else [target.schema, custom] | select | join('_') }}
        {% endmacro %}
        {% macro tidy(column) %}{{ return(adapter.dispatch('tidy')(column)) }}{% endmacro %}
        {% macro default__tidy(column) %}NULL{% endmacro %}
        {% macro bigquery__tidy(column) %}{{ _trim(column) }}{% endmacro %}
        {% macro _trim(column) %}TRIM({{ column }}){% endmacro %}
        {% macro default__pick(first, second) %}{{ second }}{% endmacro %}
        """,
}

_PACKAGES = {
    "dbt_packages/helpers-main/dbt_project.yml": "{name: helpers, vars: {width: 1, height: 3}}",
    "dbt_packages/helpers-main/macros/pick.sql": """
        {% macro pick(first, second) %}{{ adapter.dispatch('pick', 'helpers')(first, second) }}{% endmacro %}
        {% macro default__pick(first, second) %}{{ first }}{% endmacro %}
        """,
    "dbt_packages/helpers-main/models/sizes.sql": "SELECT 1 AS w{{ var('width') }}, 1 AS h{{ var('height') }}",
    "dbt_packages/helpers-main/models/schema.yml": "models: [{name: sizes, description: Of the package.}]",
    # Only the names of these matter, since the real ones ask the warehouse.
    "dbt_packages/dbt_utils/dbt_project.yml": "name: dbt_utils",
    "dbt_packages/dbt_utils/macros/all.sql": "".join(
        f"{{% macro {name}() %}}{{% do run_query(varargs ~ kwargs) if execute %}}{{% endmacro %}}"
        for name in ("star", "unpivot", "union_relations", "get_column_values")
    ),
}

_DESCRIPTIONS = {
    "models/sources.yml": """
        sources:
          - name: raw
            tables:
              - name: orders
                description: As the shop sends them.
                config: {meta: {catalog_sync: {tags: [raw]}}}
              - {name: people, identifier: users}
              - {name: gone, config: {enabled: false}}
          - name: own
            database: "{{ target.project }}-in"
            schema: "{{ var('landing', 'inbox') }}"
            tables: [{name: log}]
        """,
    "models/schema.yml": """
        models:
          - name: base
            description: One row per order.
            columns:
              - name: id
                description: "{{ doc('id') }}"
              - name: billing.city
                description: Where the bill goes.
                config: {meta: {catalog_sync: {tags: [pii]}}}
              - name: "`note`"
              - name: amount
                description: "In {{ 'euros' }}."
          - name: wide
            columns:
              - &shared {name: a, description: Shared as a column.}
              - {name: b, description: &text Shared as a text.}
              - {name: c, description: *text}
              - {<<: *shared, name: id}
          - name: renamed
            description: Under another name.
            config: {alias: other_name}
          - name: plans
            description: Of every version.
            latest_version: 1
            columns: [{name: id, description: In both.}]
            versions:
              - {v: 1}
              - {v: 2, description: Of the second., columns: [{include: all}, {name: price, description: New.}]}
          - {name: costs, description: Of finance.}
          - {name: people, description: Live.}
          - {name: taxes, description: Of the States.}
          - {name: scores, description: From Python.}
        seeds: [{name: codes, description: The codes., config: {delimiter: ";"}}]
        """,
    "models/blocks.md": "# Shared\n\n{% docs id %}\nThe order's number.\n{% enddocs %}\n",
    "models/_old/schema.yml": "models: [{name: people, description: Stale.}]",
}

_MODELS = {
    "base": "SELECT 1 AS id, STRUCT('' AS city) AS billing, '' AS note, 2 AS amount",
    "wide": "SELECT 1 AS id, 2 AS a, 3 AS b, 4 AS c",
    "renamed": _ONE,
    "plans": _ONE,
    "plans_v2": "SELECT 1 AS id, 2 AS price",
    "finance/costs": _ONE,
    "_old/people": _ONE,
    "marts/people": _ONE,
    "archive/taxes": _ONE,
    "us/taxes": _ONE,
    "eu/rates": "{{ config(alias='rates_eu') }}" + _ONE,
    "us/rates": "{{ config(alias='rates_us', enabled=var('region') == 'us') }}" + _ONE,
    "fees": "{% if target.name == 'dev' %}{{ config(alias='fees_dev') }}{% endif %}" + _ONE,
    "steps/step": """
        {{ config(meta={'key': 'amount'}) }}
        SELECT {{ config.meta_get('key') }} AS id FROM {{ ref('base') }} --""",
    "report": """
        SELECT {{ tidy('step.id') }} AS id
        FROM {{ ref('step') }} AS step, {{ ref('costs') }}, {{ ref('people') }}, {{ ref('taxes') }}, {{ ref('rates') }},
          {{ ref('fees') }}""",
    "orders": "SELECT {{ var('measures') | join(', ') }} FROM {{ source('raw', 'orders') }}",
    "late": "SELECT {% if execute %}{{ _trim('note') }}{% endif %} AS note FROM {{ ref('base') }}",
}

_OTHERS = {
    "models/scores.py": "def model(dbt, session):\n    dbt.config(materialized='table')\n    return dbt.ref('base')\n",
    "seeds/codes.csv": '\ufeffid;"long name"\r\n1;One\r\n',
    "snapshots/history.sql": """
        {% snapshot past %}
          {{ config(target_schema='snap', unique_key='id', strategy='check', check_cols='all') }}
          SELECT id FROM {{ ref('base') }}
        {% endsnapshot %}
        {% snapshot notes %}
          {{ config(unique_key='note', strategy='check', check_cols='all', hard_deletes='new_record',
                    snapshot_meta_column_names={'dbt_valid_to': 'ended'}) }}
          SELECT note FROM {{ ref('base') }}
        {% endsnapshot %}
        """,
    "snapshots/more.yml": """
        snapshots:
          - name: kept
            description: Each state of a fee.
            relation: ref('fees')
            config: {schema: old, unique_key: id, strategy: check, check_cols: all}
        """,
}

FILES = _SETTINGS | _PACKAGES | _DESCRIPTIONS | {f"models/{name}.sql": sql for name, sql in _MODELS.items()} | _OTHERS


def write_files(folder, files):
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(dedent(text).lstrip("\n").encode())
