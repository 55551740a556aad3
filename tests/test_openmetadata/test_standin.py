"""The stand-in refuses and rewrites as the real server does, so that the other tests mean something."""

import pytest
import requests

from standins.openmetadata import TOKEN, columns_of, label
from standins.openmetadata.text import sanitised


def patch(server, *operations, **headers):
    headers |= {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json-patch+json"}
    body = [{"op": op, "path": path, "value": value} for op, path, value in operations]
    return requests.patch(f"{server.api}/v1/tables/{server.stored('shop.orders')['id']}", json=body, headers=headers)


def test_it_refuses_what_the_server_refuses(server):
    owners = [server.reference("teams", "data"), server.reference("users", "steward")]
    refused = [
        (404, "add", "/tags", [label("PII.Unknown")]),
        (400, "add", "/tags", [label("Tier.Tier1"), label("Tier.Tier2")]),
        (400, "add", "/owners", owners),
        (400, "add", "/extension", {"undefined": "x"}),
        (400, "add", "/columns/-", {"name": "json", "dataType": "VARCHAR"}),
        (400, "add", "/columns/-", {"name": "id", "dataType": "INT"}),
        (400, "remove", "/columns/0/description", None),
        (400, "test", "/updatedAt", 1),
        (500, "add", "/links", []),
    ]
    for status, *operation in refused:
        assert patch(server, ("add", "/description", "Lost"), operation).status_code == status, operation
    assert patch(server, ("add", "/description", "Lost"), **{"If-Match": 'W/"0.2"'}).status_code == 412
    assert server.stored("shop.orders")["description"] == "Ingested"


def test_a_second_edit_keeps_the_version_and_an_old_release_loses_a_conditional_change_to_a_column(server):
    for text in ("First", "Second"):
        server.edit("shop.orders", description=text)
    server.version = (1, 12, 14)
    reply = patch(server, ("add", "/columns/0/description", "Key"), **{"If-Match": 'W/"0.2"'})
    assert reply.json()["columns"][0]["description"] == "Key"
    assert "description" not in columns_of(server.stored("shop.orders"))["id"]


@pytest.mark.parametrize(
    ("sent", "stored"),
    [
        ("`a` = 'b' @ 😀", "&#96;a&#96; &#61; &#39;b&#39; &#64; &#x1f600;"),
        ("{{ ds }}", "{<!-- -->{ ds }}"),
        ("?a=1&region=3 &lt;", "?a&#61;1®ion&#61;3 &lt;"),
        ("ARRAY<STRING> of ids<br>", "ARRAY of ids<br />"),
        ("a<b and c", "a<b></b>"),
    ],
)
def test_it_rewrites_text_as_the_sanitiser_does(sent, stored):
    assert sanitised(sent) == stored == sanitised(stored)
