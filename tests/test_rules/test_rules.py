"""The rules that a team switches on, and the ratchet. Each rule is tested with a wrong and a right example."""

import re
from pathlib import Path

import pytest
import yaml

from catalog_sync.rules import column_types
from catalog_sync.rules.standards import RULES

BASELINE = "catalog-sync-baseline.yml"
EXAMPLES = yaml.safe_load(Path(__file__).with_name("examples.yml").read_text())


def test_each_rule_has_examples():
    assert list(EXAMPLES) == [name for name in RULES if name != "breaking-change"]


@pytest.mark.parametrize("rule", EXAMPLES)
def test_the_wrong_example_fails_only_when_told_to_and_the_right_one_passes(project, gms, bigquery, rule):
    bigquery.add("shop.orders", {"id": "INTEGER", "email": "STRING"})
    bigquery.add("shop.orders_v2", {"id": "INTEGER"})
    gms.put("urn:li:corpuser:oncall@example.com", "corpUserKey", {"username": "oncall@example.com"})
    gms.put("urn:li:tag:gold", "tagKey", {"name": "gold"})
    project.model("shop.orders", columns={"paid": "In euros."}, sql="SELECT amount AS paid FROM raw.orders")
    project.commit()

    def plan(example, level, expect):
        settings = {
            "defaults": {"dataset_id": "shop"},
            "vocabulary": {"tags": ["pii", "certified"], "groups": ["data-orders"]},
        }
        project.config(rules=dict.fromkeys(RULES, "off") | {rule: level} if level else {}, **settings)
        project.write("dags/sql/dw1/orders.sql", (re.findall("# orders.sql: (.*)", example) or ["SELECT 2"])[0])
        for upstream in re.findall("# customers.yml: {(.*)", example):
            project.write("dags/sql/dw1/customers.yml", f"{{version: 1, {upstream}")
        if "no orders.yml" in example:
            (project.root / "dags/sql/dw1/orders.yml").unlink(missing_ok=True)
        else:
            project.write("dags/sql/dw1/orders.yml", f"version: 1\n{example}")
        return [
            p["level"]
            for p in project.cli("plan", "--base", "HEAD", expect=expect).json["problems"]
            if p["rule"] == rule
        ]

    wrong, right = EXAMPLES[rule]["wrong"], EXAMPLES[rule]["right"]
    assert [plan(wrong, "error", 1), plan(wrong, "warn", 0), plan(wrong, "off", 0)] == [["error"], ["warning"], []]
    default = RULES[rule].level
    assert plan(wrong, None, default == "error") == {"off": [], "warn": ["warning"], "error": ["error"]}[default]
    assert plan(right, "error", 0) == []


def test_a_directory_has_its_own_levels_and_options(project):
    loose = {"path": "dw1/loose", "rules": {"table-description": "warn"}}
    short = {"path": "dw1/short", "rules": {"table-description": {"level": "error", "min_length": 3}}}
    project.config(directories=["dw1", loose, short], rules={"table-description": {"level": "error", "min_length": 5}})
    for name, folder in (("a", "dw1"), ("b", "dw1/loose"), ("c", "dw1/short")):
        project.model(f"shop.{name}", "Four", at=f"{folder}/{name}")
    problems = project.cli("validate", expect=1).json["problems"]
    assert [(p["subject"][-1], p["level"], "5 characters" in p["message"]) for p in problems] == [
        ("a", "error", True),
        ("b", "warning", True),
    ]


def test_tightening_a_rule_selects_its_directory(project):
    project.model("shop.orders")
    project.commit()
    project.config(rules={"owner-required": "error"})
    assert project.cli("validate", "--base", "HEAD", expect=1).rules == ["owner-required"]


def test_a_rule_about_the_catalog_is_checked_before_any_write_of_that_table(project, gms, orders):
    project.config(rules={"type-matches": "error"})
    project.model("shop.orders", "Text", {"id": {"type": "STRING"}})
    project.cli("validate")
    assert project.cli("run", expect=1).outcomes == {"orders": "failed"}
    assert project.cli("run", "--catch-up").outcomes == {"orders": "skipped"}
    assert gms.written == []


def test_catch_up_does_not_repeat_other_peoples_warnings(project, orders):
    project.config(rules={"owner-required": "warn", "column-description": "warn", "sidecar-required": "error"})
    project.write("dags/sql/dw1/bare.sql", "SELECT 1")
    assert project.cli("run", "--catch-up").rules == []


@pytest.mark.parametrize(
    ("declared", "stored", "matches"),
    [
        ("integer", "INT64", True),
        ("NUMERIC", "NUMERIC(10, 2)", True),
        ("NUMERIC(10,2)", "NUMERIC(10, 2)", True),
        ("NUMERIC(9, 2)", "NUMERIC(10, 2)", False),
        ("DATE", "DATETIME", False),
        ("RECORD", "struct<a int64>", True),
        ("ARRAY<STRUCT>", "array<struct<a int64>>", True),
        ("STRUCT<a INTEGER>", "struct<a int64, b string>", False),
        ("STRING", "array<string>", False),
    ],
)
def test_types_match_as_far_as_they_are_spelt_out(declared, stored, matches):
    assert column_types.is_valid(declared) and column_types.matches(declared, stored) == matches


@pytest.fixture
def legacy(project):
    project.config(rules={"sidecar-required": "error", "no-placeholder": "error"})
    project.write("dags/sql/dw1/bare.sql", "SELECT 1")
    project.model("shop.orders", "TODO", {"a": "tbd."})
    assert len(project.cli("validate", expect=1).rules) == 3
    assert "3 violations" in project.cli("validate", "--update-baseline").problem("baseline-updated")["message"]
    project.commit()


def test_old_violations_pass_wherever_their_lines_move_and_new_ones_fail(project, legacy):
    assert '    "shop.orders": ["(table)", "a"]\n' in (project.root / BASELINE).read_text()
    project.model("shop.orders", "TODO", {"z": "Real", "a": "FIXME"})
    assert project.cli("validate").rules == []
    project.model("shop.orders", "TODO", {"z": "TODO", "a": "FIXME"})
    project.write("dags/sql/dw1/new.sql", "SELECT 1")
    assert sorted(project.cli("validate", "--base", "HEAD", expect=1).rules) == ["no-placeholder", "sidecar-required"]


@pytest.mark.parametrize("fix", ["column", "sidecar"])
def test_a_fixed_violation_cannot_come_back(project, legacy, fix):
    if fix == "column":
        project.model("shop.orders", "TODO", {"a": "Real"})
    else:
        project.model("shop.bare")
    assert project.cli("validate", "--base", "HEAD", expect=1).rules[0] == "baseline-outdated"
    project.cli("validate", "--update-baseline")
    project.cli("validate")
    project.git("checkout", "dags")
    project.git("clean", "--force", "dags")
    assert project.cli("validate", expect=1).rules == ["no-placeholder" if fix == "column" else "sidecar-required"]


def test_the_baseline_is_written_only_from_a_whole_and_clean_run(project, legacy):
    assert project.cli("validate", "--update-baseline", "dags", expect=2).rules == ["usage"]
    project.write("dags/sql/dw1/orders.yml", "table: [")
    assert project.cli("validate", "--update-baseline", expect=1).rules == ["yaml-syntax"]
    assert project.git("status", "--short", BASELINE) == ""
    project.write(BASELINE, "version: 1\nviolations: [a]")
    assert project.cli("validate", expect=2).problem("wrong-type")["location"]["path"] == BASELINE


def test_plan_lists_the_violations_that_need_the_catalog_and_validate_keeps_them(project, gms, bigquery, orders):
    project.config(rules={"column-description": "error"})
    project.cli("plan", "--update-baseline")
    project.cli("validate", "--update-baseline")
    gms.edit_column(orders, "id", description="Fixed in the UI")
    assert project.cli("run").problem("baseline-outdated")["level"] == "warning"
    bigquery.add("shop.orders", {"note": "STRING", "new": "STRING"})
    assert "`new`" in project.cli("run", expect=1).problem("column-description")["message"]


def test_deleting_an_excused_model_fails_its_own_change_at_the_rules_level(project, legacy):
    (project.root / "dags/sql/dw1/bare.sql").unlink()
    assert project.cli("validate", "--base", "HEAD", expect=1).rules[0] == "baseline-outdated"
    project.config(rules={"sidecar-required": "warn"})
    assert project.cli("validate").problem("baseline-outdated")["level"] == "warning"


def test_an_excused_tag_or_owner_does_not_excuse_another(project):
    project.config(rules={"known-tags": "error", "group-owners": "error"})
    project.model("shop.orders", tags=["old"], owners=["user:old"])
    project.cli("validate", "--update-baseline")
    project.model("shop.orders", tags=["old", "new"], owners=["user:old", "user:new"])
    assert sorted(project.cli("validate", expect=1).rules) == ["group-owners", "known-tags"]
