"""What the action, make and pre-commit install, and from where."""

import re
import runpy
import subprocess
import sys
from importlib.metadata import distribution

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from project import CHECKOUT

INSTALLER = runpy.run_path(str(CHECKOUT / "scripts/install.py"))
LOCKED = set(re.findall(r"^([\w-]+)==", (CHECKOUT / "requirements.txt").read_text(), re.MULTILINE))
(HOOK,) = yaml.safe_load((CHECKOUT / ".pre-commit-hooks.yaml").read_text())
HOOK_PACKAGES = {name for name in HOOK["additional_dependencies"] if not name.startswith("-")}


def uv_settings(tmp_path, config="", **variables):
    (tmp_path / "pip.conf").write_text(config)
    variables["PIP_CONFIG_FILE"] = str(tmp_path / "pip.conf")
    return INSTALLER["settings_for_uv"](sys.executable, variables)


def test_uv_gets_the_mirror_that_pip_would_use(tmp_path):
    config = f"""
        [global]
        index-url = https://global.example/simple
        proxy = http://proxy.example
        cert = /company.pem
        extra-index-url =
            https://one.example/simple?key=a
            {tmp_path.as_uri()}
            {tmp_path.as_uri()}/missing
        [install]
        index-url = https://install.example/simple
        find-links = {tmp_path} {tmp_path}/missing https://wheels.example
        [download]
        no-index = true
    """
    options, environment = uv_settings(tmp_path, config)
    assert environment["UV_INDEX_URL"] == "https://install.example/simple" and "--no-index" not in options
    assert environment["UV_EXTRA_INDEX_URL"] == f"https://one.example/simple?key=a {tmp_path.as_uri()}"
    assert environment["UV_FIND_LINKS"] == f"{tmp_path},https://wheels.example"
    assert (environment["HTTPS_PROXY"], environment["SSL_CERT_FILE"]) == ("http://proxy.example", "/company.pem")

    options, environment = uv_settings(tmp_path, config, PIP_INDEX_URL="https://me:pw@job.example", PIP_NO_INDEX="1")
    assert environment["UV_INDEX_URL"] == "https://me:pw@job.example" and "--no-index" in options


def test_the_jobs_own_settings_for_uv_do_not_reach_the_install(tmp_path):
    _, environment = uv_settings(tmp_path, UV_SYSTEM_PYTHON="1", UV_EXCLUDE_NEWER="2020-01-01")
    assert not environment.keys() & {"UV_SYSTEM_PYTHON", "UV_EXCLUDE_NEWER"}


def test_the_lock_pins_the_installer_and_the_build_backend():
    assert {"uv", "hatchling"} <= LOCKED


@pytest.mark.parametrize(
    ("installed", "target", "expected"),
    [
        ([], "demo", ['--editable ".[local]"']),
        ([".installed-for-demo"], "demo", []),
        ([".installed-for-demo"], "test", ["--editable . --requirements requirements.txt"]),
    ],
)
def test_make_installs_only_what_a_target_lacks(tmp_path, installed, target, expected):
    (tmp_path / ".venv").mkdir()
    (tmp_path / "tests").symlink_to(CHECKOUT / "tests")
    for name in ("requirements.txt", "pyproject.toml", *(f".venv/{stamp}" for stamp in installed)):
        (tmp_path / name).touch()
    command = ["make", "--dry-run", "--file", CHECKOUT / "Makefile", target]
    assert re.findall(r"install\.py \.venv (.*)", subprocess.check_output(command, cwd=tmp_path, text=True)) == expected


def test_the_hooks_packages_are_locked_and_need_no_others():
    needs = (Requirement(requirement) for name in HOOK_PACKAGES for requirement in distribution(name).requires or [])
    needed = {canonicalize_name(need.name) for need in needs if not need.marker or need.marker.evaluate({"extra": ""})}
    assert needed <= HOOK_PACKAGES <= LOCKED - {"acryl-datahub"}


@pytest.mark.slow
def test_the_hook_works_with_only_its_own_packages(project, tmp_path):
    (site := tmp_path / "site").mkdir()
    (site / "catalog_sync").symlink_to(CHECKOUT / "sync/catalog_sync")
    tops = {file.parts[0]: package for package in map(distribution, HOOK_PACKAGES) for file in package.files}
    for top in tops.keys() - {"..", "__pycache__"}:
        (site / top).symlink_to(tops[top].locate_file(top))
    example = tmp_path / "example"
    assert project.text("init", "--example", example).code == 0
    project.git("init", example)

    def hook(*arguments):
        command = [sys.executable, "-S", "-m", "catalog_sync", *HOOK["entry"].split()[1:], *arguments]
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("PYTHONPATH", str(site))
            done = subprocess.run(command, cwd=example, capture_output=True, text=True)
        assert "No module named" not in done.stdout + done.stderr
        return done.returncode

    assert [hook(), hook("--update-baseline", "--verbose")] == [0, 0]
    (example / "dags/sql/dw1/fact_orders.yml").write_text("version: 1\ntable: {descripton: Text}\n")
    assert hook() == 1
