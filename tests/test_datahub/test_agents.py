"""What DataHub's two real agent packages give an agent of the text that a run published."""

import json
import os
import subprocess
import threading

import pytest

import tools

pytestmark = pytest.mark.slow

LONG = "The customer's address, as they typed it. " * 4
TABLE = "One row for each order. " * 50 + "The end."
COLUMNS = {
    "id": {"description": "The key of an order.", "tags": ["key"]},
    "email": LONG,
    "note": "Set if amt < 0 and qty > 1.",
    "billing.city": "Set if amt &lt; 0 and qty > 1.",
}
QUIET = {"DATAHUB_TELEMETRY_ENABLED": "false", "DO_NOT_TRACK": "1", "FASTMCP_CHECK_FOR_UPDATES": "off"}
READ_WITH_AGENT_CONTEXT = """
import json, sys
from datahub.sdk.main_client import DataHubClient
from datahub_agent_context.context import DataHubContext
from datahub_agent_context.mcp_tools.entities import get_entities
with DataHubContext(DataHubClient.from_env()):
    print(json.dumps(get_entities(sys.argv[1:])))
"""


class McpServer:
    """Speaks to the real server over its standard input, as an agent's client does."""

    def __init__(self, process):
        self._process = process
        client = {"name": "tests", "version": "1"}
        self._ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        self._send(method="notifications/initialized")

    def call(self, tool, **arguments):
        result = self._ask("tools/call", name=tool, arguments=arguments)
        assert not result.get("isError"), result
        return json.loads(result["content"][0]["text"])

    def _ask(self, method, **params):
        self._send(id=1, method=method, params=params)
        for line in self._process.stdout:
            if (message := json.loads(line)).get("id") == 1:
                return message["result"]
        pytest.fail("The server ended without an answer.")

    def _send(self, **message):
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self._process.stdin, flush=True)


@pytest.fixture
def mcp_server(gms):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([tools.installed(tools.MCP_SERVER)], env=os.environ | QUIET, text=True, **pipes) as process:
        limit = threading.Timer(120, process.kill)
        limit.start()
        try:
            yield McpServer(process)
        finally:
            limit.cancel()
            process.kill()


def publish(project, **settings):
    project.config(vocabulary={"tags": ["key"]}, **settings)
    return project.cli("run", project.model("shop.orders", TABLE, COLUMNS), "--overwrite-edits")


def texts(table, key):
    fields = table["schemaMetadata"]["fields"]
    return {field["fieldPath"].rpartition(".")[2]: field[key] for field in fields if field.get(key)}


def test_the_mcp_server_gives_the_sidecars_text_beside_bigquerys(project, orders, mcp_server):
    def found(keyword):
        return mcp_server.call("list_schema_fields", urn=orders, keywords=[keyword])["matchingCount"]

    warnings = publish(project).rules
    table = mcp_server.call("get_entities", urns=orders)
    assert (table["editableProperties"]["description"], table["properties"]["description"]) == (TABLE, "Ingested text")
    assert texts(table, "editedDescription") == {
        "id": "The key of an order.",
        "email": LONG[:120],
        "note": "Set if amt  1.",
        "city": "Set if amt < 0 and qty > 1.",
    }
    assert warnings.count("hidden-markup") == 1
    assert (texts(table, "description"), texts(table, "editedTags")) == ({"email": "A"}, {"id": ["key"]})
    assert found("typed") == 0
    publish(project, persist_docs=True)
    assert found("typed") == 1


def test_agent_context_gives_a_columns_text_only_with_persist_docs(project, orders):
    def read():
        command = [tools.installed(tools.AGENT_CONTEXT_PYTHON), "-c", READ_WITH_AGENT_CONTEXT, orders]
        (table,) = json.loads(subprocess.check_output(command, env=os.environ | QUIET, timeout=120))
        return table

    publish(project)
    table = read()
    shown = table["editableProperties"]["description"]
    assert len(shown) == 1000 and TABLE.startswith(shown[:900])
    assert texts(table, "description") == {"email": "A"} and COLUMNS["id"]["description"] not in json.dumps(table)
    publish(project, persist_docs=True)
    table = read()
    assert texts(table, "description") == {
        "id": "The key of an order.",
        "email": LONG.strip(),
        "note": "Set if amt  1.",
        "city": "Set if amt < 0 and qty > 1.",
    }
    assert texts(table, "tags") == texts(table, "editedTags") == {}
