"""`sensitive-upstream`: a sensitive tag must follow its column through the SQL."""

import pytest

from catalog_sync.lineage.graph import Graph
from project import tags, urn

RULE, PII = "sensitive-upstream", {"tags": ["pii"]}
MAILING = "dags/sql/dw1/mailing.sql"


def found(result):
    return [problem for problem in result.json["problems"] if problem["rule"] == RULE]


def columns(result):
    return [problem["message"].split("`")[1] for problem in found(result)]


@pytest.fixture
def configure(project):
    def configure(rule="warn"):
        project.config(defaults={"dataset_id": "shop"}, vocabulary=PII, rules={RULE: rule, "column-in-sidecar": "off"})
        project.commit()

    return configure


@pytest.fixture
def customers(project, configure):
    project.model("raw.customers", columns={"email": PII, "home.street": PII, "card": PII}, sql=None, external=True)
    configure()


@pytest.mark.parametrize(
    ("select", "expected"),
    [
        ("*", "email home.street card"),
        ("* EXCEPT (email, card, home), home.city", ""),
        ("home AS place, card.digits, STRUCT(id, email AS mail) AS who", "place.street digits who.mail"),
        ("TO_JSON_STRING(home) AS a, TO_JSON_STRING(c) AS b, CAST(email AS BYTES) AS d, LOWER(email) e", "a b d e"),
        ("MIN(email) a, MAX(email) b, ANY_VALUE(email) d, ARRAY_AGG(email) e, STRING_AGG(email) f", "a b d e f"),
        ("LAG(email) OVER (ORDER BY id) a, COUNT(email) + LENGTH(MAX(email)) b, IF(email = 'x', 1, 0) d", "a b d"),
        ("COUNT(DISTINCT email) a, COUNTIF(email = '') b, APPROX_COUNT_DISTINCT(email) d, SUM(card.cap) / 2 e", ""),
        ("AVG(card.cap) a, LOGICAL_OR(email = '') b, EXISTS(SELECT email) d, email IS NOT NULL AS e", ""),
        ("HLL_COUNT.INIT(email) a, COUNT(email) OVER () b, (SELECT COUNT(email)) d", ""),
        ("ROW_NUMBER() OVER (PARTITION BY email ORDER BY card) a, LAG(id) OVER (PARTITION BY email) b", ""),
        ("STRING_AGG(name ORDER BY email) a, MAX_BY(id, email) b, ANY_VALUE(id HAVING MAX email) d", ""),
    ],
)
def test_what_counts_as_a_flow(project, customers, select, expected):
    project.write(MAILING, f"SELECT {select} FROM raw.customers c WHERE email > '' GROUP BY email ORDER BY email")
    assert columns(project.cli("validate", "--base", "HEAD")) == expected.split()


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("SELECT o.id FROM raw.orders o JOIN raw.customers c ON o.email = c.email", []),
        ("SELECT email, total FROM raw.orders JOIN raw.customers USING (id)", ["email"]),
        ("SELECT email FROM shop.mailing UNION ALL SELECT email FROM raw.customers", ["email"]),
        (
            "CREATE TABLE shop.step AS SELECT email FROM raw.customers; "
            "CREATE TABLE shop.mailing AS SELECT * FROM shop.step",
            ["email"],
        ),
    ],
)
def test_joins_circles_and_scripts(project, customers, sql, expected):
    project.write(MAILING, sql)
    assert columns(project.cli("validate", "--base", "HEAD")) == expected


def test_it_gives_the_path_and_the_line_to_add(project, customers):
    project.write("dags/sql/dw1/step.sql", "SELECT * FROM raw.customers")
    project.commit()
    sql = "SELECT email AS address FROM shop.step"
    project.write(MAILING, sql)
    problem = project.cli("validate", "--base", "HEAD").problem(RULE)
    assert problem["details"] == ["raw.customers.email (pii) → shop.step.email → shop.mailing.address"]
    assert (problem["subject"], problem["level"]) == ("my-project.shop.mailing", "warning")
    assert f"`catalog-sync draft {MAILING}`" in problem["fix"]
    for listed, line in [(None, "- {name: address, tags: [pii]}"), ({"address": {"tags": ["a"]}}, "tags: [a, pii]")]:
        project.model("shop.mailing", columns=listed, sql=sql)
        assert f"`{line}`" in project.cli("validate", "--base", "HEAD").problem(RULE)["fix"]
    project.model("shop.mailing", columns={"Address": {"tags": ["urn:li:tag:PII"]}}, sql=sql)
    assert found(project.cli("validate", "--base", "HEAD")) == []


@pytest.mark.slow
def test_dbt_models_are_followed(project, dbt):
    project.config(root="dbt", directories=["models"], defaults={"dataset_id": "prod"})
    project.write("dbt/dbt_project.yml", "name: shop\nprofile: shop")
    project.write("dbt/models/people.sql", "SELECT '' AS email")
    project.write("dbt/models/people.yml", "version: 1\ntable: {name: people}\ncolumns: [{name: email, tags: [pii]}]")
    project.write("dbt/models/mailing.sql", "SELECT email, COUNT(email) AS n FROM {{ ref('people') }}")
    assert columns(project.cli("validate")) == ["email"]


def test_a_long_chain_is_followed(project, customers):
    for number in range(120):
        source = f"shop.m{number - 1}" if number else "raw.customers"
        project.write(f"dags/sql/dw1/m{number}.sql", f"SELECT email FROM {source}")
    assert project.cli("validate", "dags/sql/dw1/m119.sql").problem(RULE)["details"][0].count("→") == 120


def test_the_tags_are_an_option(project, customers, configure):
    project.model("raw.pay", columns={"salary": {"tags": ["secret"]}}, sql=None, external=True)
    project.write(MAILING, "SELECT p.salary, c.email FROM raw.pay p, raw.customers c")
    configure({"level": "error", "tags": ["secret"]})
    assert columns(project.cli("validate", expect=1)) == ["salary"]


def test_a_new_tag_upstream_does_not_fail_its_own_change(project, configure):
    project.write(MAILING, "SELECT email FROM raw.customers")
    configure("error")
    project.model("raw.customers", columns={"email": PII}, sql=None, external=True)
    project.cli("validate", "--base", "HEAD")
    assert columns(project.cli("validate", expect=1)) == ["email"]


def test_nothing_is_followed_offline_without_a_tag_or_in_a_catch_up(project, orders, configure, monkeypatch):
    monkeypatch.setattr(Graph, "tables_read", None)
    project.model("shop.mailing", "Holds no PII.", sql="SELECT email FROM shop.orders")
    project.cli("validate")
    project.model("shop.orders", columns={"email": PII}, sql="SELECT '' AS email")
    configure("error")
    assert found(project.cli("run", "--catch-up")) == []


@pytest.mark.parametrize("has_sidecar", [False, True])
@pytest.mark.parametrize("command", ["plan", "run"])
def test_a_new_model_is_told_once_of_each_tag_in_a_sidecar_or_the_catalog(
    project, gms, orders, configure, command, has_sidecar
):
    project.model("shop.orders", columns={"email": PII}, sql=None, external=True)
    (project.root / "dags/sql/dw1/orders.sql").unlink()
    configure()
    gms.edit_column(orders, "note", globalTags=tags("pii"))
    schema = gms.get(orders, "schemaMetadata")
    next(field for field in schema["fields"] if field["fieldPath"].endswith("city"))["globalTags"] = tags("PII")
    gms.put(orders, "schemaMetadata", schema)
    project.write(MAILING, sql := "SELECT * FROM shop.orders")
    if has_sidecar:
        project.model("shop.mailing", sql=sql)
    assert columns(project.cli(command, "--base", "HEAD")) == ["email", "note", "billing.city"]
    assert columns(project.cli("validate", "--base", "HEAD")) == ["email"]
    for stage in ("recipe", "ingest"):
        project.cli(stage)
    assert len(found(project.cli("publish"))) == 3


def test_levels_and_the_baseline_agree_offline_and_with_the_catalog(project, gms, bigquery, orders, configure):
    bigquery.add("shop.mailing", {"email": "STRING", "note": "STRING"})
    project.model("shop.orders", columns={"email": PII}, sql="SELECT '' AS email, '' AS note")
    path = project.model("shop.mailing", sql="SELECT email, note FROM shop.orders")
    configure()
    project.cli("run")
    configure("error")
    gms.edit_column(urn("shop.mailing"), "email", globalTags=tags("pii"))
    assert project.cli("plan", path).rules == []
    gms.edit_column(orders, "note", globalTags=tags("pii"))
    result = project.cli("run", expect=1)
    assert (columns(result), result.outcomes) == (["note"], {"mailing": "failed", "orders": "unchanged"})
    project.cli("plan", "--update-baseline")
    project.cli("validate", "--update-baseline")
    assert project.cli("validate").rules == project.cli("plan").rules == []
    gms.edit_column(orders, "note", globalTags=tags())
    assert project.cli("plan").problem("baseline-outdated")["level"] == "warning"


def test_a_run_with_nothing_to_publish_still_needs_no_catalog(project, customers):
    project.config()
    project.commit()
    project.write(MAILING, "SELECT email FROM raw.customers")
    assert columns(project.cli("run", "--base", "HEAD")) == ["email"]


def test_a_tag_with_a_random_id_counts_by_its_name(project, gms, orders):
    gms.put("urn:li:tag:4f2a", "tagProperties", {"name": "pii"})
    gms.edit_column(orders, "note", globalTags=tags("4f2a"))
    project.write(MAILING, "SELECT id, note FROM shop.orders")
    project.write("dags/sql/dw1/orders.sql", "SELECT 1 AS id, '' AS note")
    assert columns(project.cli("plan", "--base", "HEAD")) == ["note"]


def test_taking_a_tag_out_of_a_sidecar_counts_before_it_is_published(project, bigquery, orders, configure):
    bigquery.add("shop.mailing", {"email": "STRING"})
    project.model("shop.orders", columns={"email": PII}, sql="SELECT '' AS email")
    project.model("shop.mailing", columns={"email": PII}, sql=(sql := "SELECT email FROM shop.orders"))
    configure()
    project.cli("run")
    project.model("shop.mailing", columns={"email": {"tags": []}}, sql=sql)
    assert columns(project.cli("plan", "--base", "HEAD")) == ["email"]
