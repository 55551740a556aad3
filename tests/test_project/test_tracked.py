"""An include or a link leads only to files that Git would track."""

import shutil

import pytest

SECRET = "hunter2"


@pytest.fixture
def secrets(project):
    project.write(".gitignore", "private*\n")
    project.write("private.txt", f"SELECT 1 AS a FROM {SECRET} {{% docs a %}}{SECRET}{{% enddocs %}}")
    project.git("config", "http.extraheader", SECRET)
    return project


@pytest.mark.parametrize("name", [".git/config", "private.txt", "/private.txt", "link.txt", "folder/config"])
def test_a_template_cannot_include_credentials(secrets, name):
    (secrets.root / "link.txt").symlink_to("private.txt")
    (secrets.root / "folder").symlink_to(".git")
    secrets.model("shop.a", sql=f"{{% include '{name}' %}}")
    result = secrets.cli("validate")
    assert "Git ignores" in result.problem("sql-understood")["message"] and SECRET not in result.stdout


@pytest.mark.parametrize("target", [".git/config", "private.txt"])
@pytest.mark.parametrize("name", ["a.sql", "a.yml", "a.md"])
def test_a_link_cannot_lead_to_credentials(secrets, name, target):
    secrets.model("shop.a", "{{ doc('a') }}" if name == "a.md" else "Text")
    link = secrets.root / "dags/sql/dw1" / name
    link.unlink(missing_ok=True)
    link.symlink_to(secrets.root / target)
    output = secrets.cli("validate", expect=int(name != "a.sql")).stdout
    assert "Git ignores" in output and SECRET not in output


def test_a_generated_model_that_git_ignores_is_still_read(secrets):
    secrets.model("shop.private", columns={"typo": "Text"}, sql="SELECT 1 AS id")
    assert "column-in-sql" in secrets.cli("validate", expect=1).rules


@pytest.mark.parametrize("place", ["repository", "no repository", "ignored folder", "inner repository"])
def test_ordinary_includes_and_links_work_anywhere(project, place):
    project.write("dags/sql/dw1/part.inc", "SELECT 1 AS id")
    (project.root / "dags/sql/dw1/link.inc").symlink_to("part.inc")
    project.model("shop.a", columns={"typo": "Text"}, sql="{% include 'link.inc' %}")
    if place == "inner repository":
        project.git("init", "dags/sql")
    elif place != "repository":
        shutil.rmtree(project.root / ".git")
    if place == "ignored folder":
        project.git("init", "..")
        project.write("../.gitignore", "repository/\n")
    assert "column-in-sql" in project.cli("validate", expect=1).rules
