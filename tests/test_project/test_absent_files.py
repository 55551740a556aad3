"""A file that is absent is not always deleted, and a file that is present is not always a sidecar."""

import shutil

import pytest

SIDECAR = "dags/sql/dw1/orders.yml"


@pytest.fixture
def published(project, orders, set_up_once):
    def publish():
        project.config(on_removed="withdraw")
        project.write("dags/sql/dw1/README", "")
        for text in ("First", "Second"):
            project.model("shop.orders", text)
            project.commit()
            project.cli("run")

    set_up_once(publish)
    return orders


@pytest.mark.parametrize("selector", [[], ["--catch-up"], ["--base", "HEAD~", "--catch-up"]])
def test_a_sparse_checkout_withdraws_nothing(project, gms, published, selector):
    project.git("sparse-checkout", "set", "--no-cone", "/*", "!orders.*")
    assert not (project.root / SIDECAR).exists()
    assert project.cli("run", *selector).changes() == [] and gms.description(published) == "Second"


@pytest.mark.parametrize("selector", [[], ["--catch-up"]])
def test_a_deployed_copy_that_withdraws_runs_without_an_error(project, gms, published, selector):
    shutil.rmtree(project.root / ".git")
    assert project.cli("run", *selector).rules == ["not-withdrawn"] and gms.description(published) == "Second"


@pytest.mark.parametrize("selector", [[], ["--catch-up"]])
@pytest.mark.parametrize("backup", ["orders.bak.yml", "backup/orders.yml"])
def test_a_copy_that_git_ignores_is_no_duplicate(project, gms, published, backup, selector):
    project.write(".gitignore", "*.bak.yml\nbackup/\n")
    project.write(f"dags/sql/dw1/{backup}", (project.root / SIDECAR).read_text())
    project.model("shop.orders", "Third")
    project.commit()
    assert project.cli("run", *selector).rules == [] and gms.description(published) == "Third"


def test_a_generated_sidecar_that_git_ignores_is_published(project, gms, orders):
    project.git("rm", "--cached", SIDECAR)
    project.write(".gitignore", "orders.yml\n")
    project.cli("run", project.model("shop.orders", "Generated"))
    assert gms.description(orders) == "Generated"
