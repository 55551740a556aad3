"""Paths and --base, in real Git repositories."""

import os
import subprocess

import pytest

from project import TEMPLATE


@pytest.fixture
def project(project):
    """On a branch, with three models on main."""
    for name in "abc":
        project.model(f"shop.{name}", f"About {name}", {"id": "Key"}, sql=f"SELECT '{name}'")
    project.commit()
    project.git("switch", "--create", "topic")
    return project


def targets(project, *selectors):
    project.cli("validate", *selectors)
    return {target["table_name"]: target["sql_changed"] for target in project.saved("targets.json")}


def test_paths_name_sidecars_sql_files_and_directories(project, monkeypatch):
    project.model("shop.d", at="dw1/sub/d")
    assert targets(project, "dags/sql/dw1/a.yml", "dags/sql/dw1/b.sql", "dags/sql/dw1/sub/") == dict.fromkeys(
        "abd", True
    )
    assert len(targets(project, ".")) == 4
    monkeypatch.chdir(project.root / "dags/sql/dw1/sub")
    assert targets(project, "../c.yml") == {"c": True}


def test_a_path_that_selects_nothing_is_never_a_success(project):
    assert "a.yml" in project.cli("validate", "dags/sql/dw1/aa.yml", expect=2).json["problems"][0]["fix"]
    assert project.cli("validate", project.root.parent, expect=2).rules == ["path-not-found"]
    unlisted = project.model("shop.d", at="dw2/d")
    assert "`- dw2`" in project.cli("validate", unlisted, expect=1).problem("unlisted-sidecar")["fix"]


def test_base_sees_commits_edits_and_new_files_since_the_merge_base(project):
    project.git("switch", "main")
    project.model("shop.c", "Changed on main only")
    project.commit()
    project.git("switch", "topic")
    assert targets(project, "--base", "main") == {}
    project.write("dags/sql/dw1/a.sql", "SELECT 2")
    project.commit()
    project.model("shop.b", "Not committed", sql=None)
    project.model("shop.d")
    assert targets(project, "--base", "main") == {"a": True, "b": False, "d": True}
    assert targets(project, "--base", "main", "dags/sql/dw1/b.sql") == {"b": False}


def test_a_move_is_the_same_table(project):
    (project.root / "dags/sql/dw1/sub").mkdir()
    for suffix in ("sql", "yml"):
        project.git("mv", f"dags/sql/dw1/a.{suffix}", f"dags/sql/dw1/sub/moved.{suffix}")
    project.commit()
    assert targets(project, "--base", "main") == {"a": False}
    assert project.saved("report.json")["problems"] == []
    assert project.saved("targets.json")[0]["renamed_from"] is None


def test_a_deleted_sidecar_with_no_text_counts_no_descriptions(project):
    path = project.model("shop.bare")
    project.commit()
    project.git("rm", path)
    message = project.cli("validate", "--base", "HEAD").problem("sidecar-removed")["message"]
    assert message.endswith("and keeps the table as it is.")


def test_a_deletion_leaves_the_catalog_alone_and_says_so(project, gms):
    project.git("rm", "dags/sql/dw1/a.sql", "dags/sql/dw1/a.yml")
    problem = project.cli("run", "--base", "main").problem("sidecar-removed")
    assert "left alone" in problem["message"] and "2 descriptions" in problem["message"]
    assert gms.requests == []


def test_deleting_only_the_sql_is_caught(project):
    project.git("rm", "dags/sql/dw1/a.sql")
    assert project.cli("validate", "--base", "main", expect=1).rules == ["missing-sql"]


@pytest.mark.parametrize(
    "name", ["with space", 'quo"te', "größe", "-dash", "new\nline", "[red]*", os.fsdecode(b"\xff")]
)
def test_odd_file_names(project, name):
    project.model("shop.odd", at=f"dw1/{name}")
    project.commit()
    project.model("shop.odd", "Edited", at=f"dw1/{name}")
    assert targets(project, "--base", "HEAD") == {"odd": False}
    project.model("shop.odd", None, at=f"dw1/{name}")
    assert "null-description" in project.text("validate").stdout


def test_a_changed_sidecar_outside_the_list_gets_the_line_to_add(project):
    project.model("shop.d", at="dw2/sub/d")
    project.write("docs/other.yml", "not: a sidecar")
    problem = project.cli("validate", "--base", "main").json["problems"]
    assert [(p["level"], "`- dw2`" in p["fix"]) for p in problem] == [("warning", True)]


def test_shared_inputs_select_only_the_sidecars_they_bear_on(project):
    project.model("shop.d", at="dw2/d")
    project.commit()
    project.write("datasets.yml", "[dw1, dw2]")
    assert targets(project, "--base", "HEAD") == {"d": False}
    project.write(TEMPLATE, (project.root / TEMPLATE).read_text().replace("my-project", "new-project"))
    assert targets(project, "--base", "HEAD") == dict.fromkeys("abcd", False)


@pytest.mark.parametrize("base", ["nowhere", "0" * 40, "", "--output=x"])
def test_an_unknown_base_is_never_nothing_changed(project, base):
    assert project.cli("run", f"--base={base}", expect=2).rules == ["base-not-found"]


def test_a_shallow_clone_is_told_how_to_deepen(project, tmp_path, monkeypatch):
    project.commit()
    clone = ["git", "clone", "--depth=1", "--no-single-branch", project.root.as_uri(), tmp_path / "shallow"]
    subprocess.run(clone, check=True, capture_output=True)
    monkeypatch.chdir(tmp_path / "shallow")
    assert "fetch-depth: 0" in project.cli("validate", "--base", "origin/main", expect=2).json["problems"][0]["fix"]


def test_a_project_in_a_folder_of_a_larger_repository(project, monkeypatch):
    (project.root / "inner").mkdir()
    project.git("mv", "dags", "datasets.yml", "templates", "inner")
    project.commit()
    project.root /= "inner"
    monkeypatch.chdir(project.root)
    project.write("dags/sql/dw1/b.sql", "SELECT 2")
    assert targets(project, "--base", "HEAD") == {"b": True}


def test_taking_a_directory_off_the_list_says_what_stays(project):
    project.write("datasets.yml", "[]")
    assert "dags/sql/dw1" in project.cli("validate", "--base", "main").problem("sidecar-removed")["message"]


def test_an_unknown_base_suggests_the_default_branch(project):
    project.commit()
    result = project.text("validate", "--base", "origin/master")
    assert "The default branch here is `main`." in result.stdout
