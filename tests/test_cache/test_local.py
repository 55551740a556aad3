"""The embedded catalog shares the cache's file with the real one, and none of its entries."""

from .runs import changed


def test_a_table_that_is_settled_locally_is_still_published_to_the_server(project, orders, runs):
    project.model("shop.orders", "Orders.", {"id": "The key."}, sql="SELECT 1 AS id")
    project.commit()
    for _ in range(2):
        project.cli("run", "--catch-up", "--local")
    assert not changed(runs.plan("--local")) and runs.left_out == {"orders"}
    assert changed(runs.plan()) == {"orders"}
