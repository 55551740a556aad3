"""The tutorial, the how-tos and the reference pages' commands work as written, and print what they show."""

import re
import shutil

import pytest

from guide import follow, follow_commands, matches, run
from project import CHECKOUT

_, *_SECTIONS = re.split("^## ", (CHECKOUT / "docs/how-to.md").read_text(), flags=re.MULTILINE)
HOW_TOS = dict(section.split("\n", 1) for section in _SECTIONS)
REFERENCE = [
    file
    for file in sorted(CHECKOUT.glob("docs/*.md"))
    if "```console" in file.read_text() and file.stem not in ("tutorial", "how-to", "performance", "dbt", "dataform")
]


@pytest.fixture(scope="module")
def after_the_tutorial(tmp_path_factory):
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("no_proxy", "")
        monkeypatch.chdir(folder := tmp_path_factory.mktemp("tutorial"))
        follow((CHECKOUT / "docs/tutorial.md").read_text())
    return folder


@pytest.mark.parametrize("title", HOW_TOS)
def test_each_how_to_works_after_the_tutorial(title, after_the_tutorial, tmp_path, monkeypatch):
    shutil.copytree(after_the_tutorial, tmp_path, dirs_exist_ok=True)
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.chdir(tmp_path)
    assert "$ catalog-sync " in HOW_TOS[title]
    follow(HOW_TOS[title])


@pytest.mark.slow
def test_the_page_on_dbt_works(dbt, tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.chdir(tmp_path)
    follow((CHECKOUT / "docs/dbt.md").read_text())


@pytest.mark.slow
def test_the_page_on_dataform_works(dataform, tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.chdir(tmp_path)
    page = (CHECKOUT / "docs/dataform.md").read_text()
    follow(re.sub(r"(?<=dataformCoreVersion: )[\d.]+", dataform.version, page.partition("## What is published")[0]))


@pytest.mark.parametrize("file", REFERENCE, ids=lambda file: file.name)
def test_each_reference_pages_commands_work_on_the_example(file, tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.chdir(tmp_path)
    for command in ("catalog-sync init --example .", "git init && git add . && git commit -m Start"):
        assert run(command)[0] == 0
    assert run("catalog-sync run --local")[0] == 0
    follow_commands(file.read_text())


@pytest.mark.parametrize(
    ("shown", "is_same"),
    [("a b\nc\nd", True), ("a …\n…", True), ("…\nd", True), ("a b\nd", False), ("a …\nd", False), ("", False)],
)
def test_only_an_ellipsis_leaves_output_out(shown, is_same):
    assert matches(shown, "a   b\n\nc\nd\n") == is_same
