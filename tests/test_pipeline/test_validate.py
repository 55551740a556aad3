"""Files with something wrong get a rule, a place and a fix. No service is involved."""

import codecs
import unicodedata

import jsonschema
import pytest
import yaml

from catalog_sync.project.sidecars.reading import load_sidecar
from project import CHECKOUT, TEMPLATE, urn

HEAD = "version: 1\ntable:\n  dataset_id: shop\n  name: orders\n"
BOMB = "x-0: &a0 [1, 1]\n" + "".join(f"x-{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))


def sidecar(project, content, name="orders"):
    project.write(f"dags/sql/dw1/{name}.sql", "SELECT 1")
    return project.write(f"dags/sql/dw1/{name}.yml", content if isinstance(content, bytes) else content.encode())


@pytest.mark.parametrize(
    ("content", "rule", "place", "advice"),
    [
        (HEAD.replace("version: 1\n", ""), "version", (1, 1), "version: 1"),
        (HEAD.replace("1", "one"), "version", (1, 10), "version: 1"),
        (HEAD.replace("1", "2") + "newer_key: 1", "version", (1, 10), "Upgrade"),
        ("version: 1\n", "missing-key", (1, 1), "table:"),
        ("", "empty-value", (1, 1), "`version`, `table`"),
        ("- a\n", "wrong-type", (1, 1), "`version`, `table`"),
        ("version: 1\ntable: orders\n", "wrong-type", (2, 8), "dataset_id"),
        (HEAD.replace(" shop", ""), "empty-value", (3, 3), "dataset_id: analytics"),
        (HEAD.replace("  dataset_id: shop\n", ""), "missing-key", (2, 1), "defaults"),
        (HEAD + "  tags:\n", "empty-value", (5, 3), "`tags: []`"),
        (HEAD + "  tags: pii\n", "wrong-type", (5, 9), "tags: [pii]"),
        (HEAD + "  domain:\n", "empty-value", (5, 3), "to clear"),
        (HEAD + "  properties: {sla: }\n", "empty-value", (5, 16), "to clear"),
        (HEAD + "  deprecated: soon\n", "wrong-type", (5, 15), "deprecated: true"),
        (HEAD + "  owners: [{id: a, typ: b}]\n", "unknown-key", (5, 20), "`type`"),
        (HEAD + "  links: [{url: wiki, label: a}]\n", "invalid-value", (5, 17), "https://"),
        (HEAD.replace("orders", '" "'), "empty-value", (4, 9), "name: fact_events"),
        (HEAD.replace("  name: orders\n", ""), "missing-key", (2, 1), "name:"),
        (HEAD.replace("dataset_id", "dataset"), "unknown-key", (3, 3), "Did you mean `dataset_id`?"),
        (HEAD + "  descripton: Text\n", "unknown-key", (5, 3), "Did you mean `description`?"),
        (HEAD + "  zzz: Text\n", "unknown-key", (5, 3), "x-"),
        (HEAD + "  description:\n", "null-description", (5, 3), '`description: ""` to clear it, or remove the key'),
        (HEAD + "columns:\n  - {name: a, description: null}\n", "null-description", (6, 15), "to clear"),
        (HEAD + "  description: [Draft]\n", "wrong-type", (5, 16), "quotes"),
        (HEAD + "  description: a\n  description: b\n", "duplicate-key", (6, 3), "Keep one"),
        (HEAD + "  external: maybe\n", "wrong-type", (5, 13), "external: true"),
        (HEAD + "  columns:\n    - name: a\n", "misplaced-key", (5, 3), "left margin"),
        (HEAD + "description: Text\n", "misplaced-key", (5, 1), "under `table`"),
        (HEAD + "columns:\n  - name: a\n    columns: []\n", "misplaced-key", (7, 5), "dotted"),
        (HEAD + "columns:\n  name: a\n", "wrong-type", (6, 3), "columns: ["),
        (HEAD + "columns:\n  - a\n", "wrong-type", (6, 5), "- name:"),
        (HEAD + "columns:\n  - description: a\n", "missing-key", (6, 5), "name:"),
        (HEAD + "columns:\n  - name: id\n  - name: ID\n", "duplicate-column", (7, 11), "Keep one"),
        (HEAD.replace("orders", "shop.orders"), "invalid-name", (4, 9), "without its dataset"),
        (HEAD.replace("shop", "my-shop"), "invalid-name", (4, 9), "letters"),
        (HEAD.replace("orders", "é" * 90), "invalid-name", (4, 9), "shorter"),
        (HEAD + "  project_id: other\n", "denied-by-template", (4, 9), "Allow it"),
        (HEAD + "  description: Note: this\n", "yaml-syntax", (5, 20), "quotes"),
        (HEAD + "  description: **Bold**\n", "yaml-syntax", (5, 17), "quotes"),
        (HEAD + "  description: !important text\n", "yaml-syntax", (5, 16), "quotes"),
        (HEAD + "  description: {{ doc }}\n", "yaml-syntax", (5, 17), "quotes"),
        (HEAD + "\tdescription: a\n", "yaml-syntax", (5, 1), "spaces"),
        (HEAD + "<<<<<<< HEAD\n  description: a\n=======\n", "yaml-syntax", (5, 1), "merge"),
        (HEAD + "---\n" + HEAD, "yaml-syntax", (5, 1), "one document"),
        (HEAD + "x-a: &a [*a]\n", "yaml-syntax", (5, 10), "quotes"),
        ((HEAD + "  description: é\n").encode("latin-1"), "encoding", (5, 1), "UTF-8"),
        (HEAD + "  description: a\x00\n", "encoding", (5, 1), "Remove"),
        ("```yaml\n" + HEAD, "yaml-syntax", (1, 1), "Remove it"),
        (HEAD.replace("version: ", "version:\xa0"), "yaml-syntax", (1, 1), "ordinary"),
        pytest.param(HEAD + "#" * 30_000_000, "too-large", (1, 1), "you meant", id="size"),
        pytest.param(HEAD + BOMB, "too-large", (23, 19), "aliases", id="aliases"),
        pytest.param(HEAD + "x-a: " + "[" * 500, "too-large", (5, 106), "aliases", id="depth"),
    ],
)
def test_a_mistake_has_a_rule_a_place_and_a_fix(project, content, rule, place, advice):
    path = sidecar(project, content)
    (problem,) = project.cli("validate", expect=1).json["problems"]
    assert (problem["rule"], problem["location"]) == (rule, {"path": path, "line": place[0], "column": place[1]})
    assert advice in problem["fix"]


def test_every_problem_of_every_file_comes_in_one_pass_and_stops_the_run(project, gms):
    sidecar(project, HEAD + "  descripton: a\ncolumns:\n  - name: a\n    description:\n  - name: A\n")
    sidecar(project, "table: [", "broken")
    project.model("shop.lonely", sql=None)
    project.model("shop.fine", "Text")
    project.write("datasets.yml", "[dw1, dw]")
    rules = ["missing-directory", "yaml-syntax", "missing-sql", "unknown-key", "null-description", "duplicate-column"]
    assert project.cli("run", expect=1).rules == rules
    assert project.cli("publish", expect=1).rules == ["stage-order"]
    assert (gms.requests, project.saved("targets.json")) == ([], [])
    text = project.text("validate").stdout
    assert "error[unknown-key] `descripton` is not a known key.\n  at dags/sql/dw1/orders.yml:5:3\n  fix: Did" in text


@pytest.mark.parametrize("text", ["no", "007", "1.10", "2024-01-01", "1e3", "0x1F", "true", "12:30", "="])
def test_names_and_descriptions_are_text_as_typed(text):
    table, problems = load_sidecar("a.yml", f"{HEAD}columns:\n  - name: {text}\n    description: {text}\n".encode())
    assert (table.columns[0].name, table.columns[0].description.value, problems) == (text, text, [])


def test_anchors_and_merge_keys_share_text():
    content = f"x-id: &id {{name: id, description: &key Key}}\n{HEAD}columns:\n  - *id\n  - {{<<: *id, name: other}}\n"
    table, problems = load_sidecar("a.yml", (content + "  - {name: third, description: *key, x-note: 1}\n").encode())
    assert ({k: text.value for k, text in table.descriptions().items()}, problems) == (
        dict.fromkeys(["id", "other", "third"], "Key"),
        [],
    )


@pytest.mark.parametrize(
    "save",
    [
        lambda text: codecs.BOM_UTF8 + text.encode(),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: f"---\n{text}---\n".encode(),
        lambda text: text.replace("version: 1", 'version: "1"').encode(),
    ],
)
def test_files_as_editors_save_them_read_the_same(save):
    table, problems = load_sidecar("a.yml", save(HEAD + "  description: |\n    Größe\n    two\n"))
    assert (table.description.value, problems) == ("Größe\ntwo", [])


def test_decomposed_accents_name_the_same_things(project, gms, bigquery):
    bigquery.add("shop.café", {"größe": "STRING"})
    gms.put("urn:li:tag:clé", "tagProperties", {"name": "clé"})
    folder, table, column, tag = (unicodedata.normalize("NFD", name) for name in ("données", "café", "größe", "clé"))
    project.config(directories=[folder])
    project.model(f"shop.{table}", columns={column: "Size"}, tags=[tag], at="données/cafe")
    assert project.cli("run").outcomes == {"cafe": "changed"} and gms.shown(urn("shop.café")) == {"größe": "Size"}


def test_duplicates_are_found_among_unselected_sidecars_from_their_table_block_alone(project):
    sidecar(project, HEAD + "  project_id: my-project\ncolumns: [ broken", "copy")
    problem = project.cli("validate", sidecar(project, HEAD), expect=1).json["problems"]
    assert [(p["rule"], "dags/sql/dw1/copy.yml:4:9" in p["message"]) for p in problem] == [("duplicate-table", True)]


def test_models_at_any_depth_are_found_and_those_without_a_sidecar_counted(project):
    project.model("shop.deep", at="dw1/a/b/deep")
    (project.root / "dags/sql/dw1/a/b/deep.yml").rename(project.root / "dags/sql/dw1/a/b/deep.yaml")
    project.model("shop.loaded", sql=None, external=True)
    project.model("shop.unlisted", at="dw2/unlisted")
    project.write("dags/sql/dw1/bare.sql", "SELECT 1")
    assert project.text("validate").stdout.endswith("2 sidecars valid, 1 model without one.\n")
    wanted = {"yml_path": "dags/sql/dw1/a/b/deep.yaml", "dataset_id": "shop", "table_name": "deep", "sql_changed": True}
    assert project.saved("targets.json")[0].items() >= wanted.items()


def test_the_long_form_in_the_github_folder_with_its_template_beside_it(project, monkeypatch):
    (project.root / "datasets.yml").unlink()
    project.write(".github/datahub/datasets.yml", "root: models\nrecipe: daily.yml\ndirectories: ['.']")
    project.write(".github/datahub/daily.yml", "source: {type: bigquery, config: {project_ids: [other], env: dev}}")
    project.write("models/orders.yml", HEAD + "  external: true")
    monkeypatch.chdir(project.root / ".github/datahub")
    assert project.cli("validate").json["tables"][0]["urn"].endswith(",other.shop.orders,DEV)")


@pytest.mark.parametrize(
    ("content", "rule", "line"),
    [
        ("directoris: [dw1]", "unknown-key", 1),
        ("directories: [dw1]\nmax_clears: many", "wrong-type", 2),
        ("directories: [dw1]\nactor: robot", "invalid-value", 2),
        ("directories: [dw1]\non_drift: ignore", "invalid-value", 2),
        ("directories: [dw1]\nrules: {owner-requird: error}", "unknown-key", 2),
        ("directories: [dw1]\nrules: {owner-required: yes}", "invalid-value", 2),
        ("directories: [dw1]\nrules: {long-description: {level: warn, max_length: x}}", "wrong-type", 2),
        ("directories: [dw1]\nvocabulary: {properties: [two words]}", "invalid-value", 2),
        ("- dw1\n- [dw2]", "wrong-type", 2),
        ("- dw1\n- ../../../elsewhere", "config", 2),
        ("", "empty-value", 1),
    ],
)
def test_a_wrong_datasets_file_is_a_configuration_error(project, content, rule, line):
    project.write("datasets.yml", content)
    problem = project.cli("validate", expect=2).problem(rule)
    assert (problem["location"]["path"], problem["location"]["line"]) == ("datasets.yml", line)
    assert project.saved("report.json")["stages"] == {"validate": "failed"}


def test_no_datasets_file_or_two(project):
    project.write(".github/datahub/datasets.yml", "[dw1]")
    assert "Both" in project.text("validate").stderr
    for path in ("datasets.yml", ".github/datahub/datasets.yml"):
        (project.root / path).unlink()
    assert project.cli("validate", expect=2).rules == ["config"]


def test_sidecars_can_be_validated_before_there_is_a_template(project):
    (project.root / TEMPLATE).unlink()
    project.model("shop.orders")
    project.cli("validate")
    assert "does not exist" in project.cli("recipe", expect=2).problem("recipe")["message"]


def test_a_link_out_of_the_repository_is_not_read(project, tmp_path):
    (tmp_path / "outside.yml").write_text("private_key_name: 1")
    (project.root / "dags/sql/dw1/link.yml").symlink_to(tmp_path / "outside.yml")
    assert project.cli("validate", expect=1).rules == ["unreadable"]


def test_the_printed_schema_serves_an_editor(project):
    validator = jsonschema.Draft202012Validator(yaml.safe_load(project.text("schema").stdout))
    validator.check_schema(validator.schema)
    examples = list(CHECKOUT.glob("dags/sql/*/*.yml"))
    assert examples and all(validator.is_valid(yaml.safe_load(file.read_text())) for file in examples)
    assert not validator.is_valid(yaml.safe_load(HEAD + "  description:"))


def test_text_that_a_comment_cuts_short_is_a_warning(project):
    sidecar(
        project, HEAD + "  description: Größe # of items\ncolumns:\n  - name: a # why\n    description: Fine  # why\n"
    )
    problem = project.cli("validate").problem("cut-description")
    assert (problem["level"], problem["location"]["line"], len(project.saved("targets.json"))) == ("warning", 5, 1)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_all_projects_finds_a_project_in_a_folder(project, encoding):
    project.model("shop.orders", "Text")
    project.write("finance/datasets.yml", "directories: [missing]\n".encode(encoding))
    assert "missing-directory" in project.cli("validate", "--all-projects", expect=1).rules


def test_an_early_usage_error_is_not_said_to_be_for_no_project(project):
    result = project.text("validate", "--update-baseline", "--catch-up")
    assert (result.code, result.stdout.splitlines()[0]) == (2, "Validation")
