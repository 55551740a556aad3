"""The names, shapes and helpers that the parts of the stand-in share."""

import json

from standins.http import Reply

TOKEN, READ_TOKEN = "openmetadata-token-0123456789", "openmetadata-read-token-0123456789"
BOT, SERVICE = "catalog-sync-bot", "bq"
ONE_TEAM = "Multiple Users or Single Team Ownership"
SERVICES, TYPES = "services/databaseServices", "metadata/types"
TEST_CASES, TEST_DEFINITIONS = "dataQuality/testCases", "dataQuality/testDefinitions"
# For each collection: its type, the keys that name its parent, and the other keys that creating one needs and takes.
COLLECTIONS = {
    SERVICES: ("databaseService", {}, {"serviceType"}, set()),
    "databases": ("database", {"service": SERVICES}, {"service"}, set()),
    "databaseSchemas": ("databaseSchema", {"database": "databases"}, {"database"}, set()),
    "tables": ("table", {"databaseSchema": "databaseSchemas"}, {"databaseSchema", "columns"}, {"tableType"}),
    "users": ("user", {}, {"email"}, {"isBot"}),
    "teams": ("team", {}, {"teamType"}, {"isJoinable"}),
    "classifications": ("classification", {}, {"description"}, {"mutuallyExclusive"}),
    "tags": ("tag", {"parent": "tags", "classification": "classifications"}, {"description"}, {"mutuallyExclusive"}),
    "glossaries": ("glossary", {}, {"description"}, {"mutuallyExclusive"}),
    "glossaryTerms": (
        "glossaryTerm",
        {"parent": "glossaryTerms", "glossary": "glossaries"},
        {"description", "glossary"},
        {"mutuallyExclusive"},
    ),
    "domains": ("domain", {"parent": "domains"}, {"description", "domainType"}, set()),
    "dashboards": ("dashboard", {}, set(), set()),
    TEST_DEFINITIONS: ("testDefinition", {}, {"description", "entityType", "testPlatforms"}, {"parameterDefinition"}),
    TEST_CASES: ("testCase", {}, {"testDefinition", "entityLink"}, {"parameterValues"}),
    TYPES: ("type", {}, set(), set()),
}
ASKED_FOR = {"tags", "owners", "domains", "domain", "extension", "dataProducts", "customProperties", "testCaseResult"}
SERVERS_OWN = {"id", "fullyQualifiedName", "version", "updatedAt", "updatedBy", "deleted", "changeDescription"}
COLUMN_KEYS = {"name", "displayName", "dataType", "arrayDataType", "dataTypeDisplay", "dataLength", "children"}
COLUMN_KEYS |= {"description", "tags", "fullyQualifiedName", "constraint", "ordinalPosition"}
DATA_TYPES = {"INT", "FLOAT", "STRING", "VARCHAR", "BINARY", "BOOLEAN", "STRUCT", "ARRAY", "DATE", "TIME", "DATETIME"}
DATA_TYPES |= {"TIMESTAMP", "GEOGRAPHY", "INTERVAL", "UNKNOWN"}
EDGE_KEYS = {"source", "description", "sqlQuery", "columnsLineage", "pipeline", "createdBy", "updatedBy"}


class Refusal(Exception):
    pass


def require(condition, status, message):
    if not condition:
        raise Refusal(status, message)


def is_write(request):
    return request.method != "GET"


def refusal(status, message):
    return Reply(status, {"code": status, "message": message})


def label(name, source="Classification", **more):
    return {"tagFQN": name, "source": source, "labelType": "Manual", "state": "Confirmed", **more}


def columns_of(holder, prefix=""):
    """Return the columns by dotted name."""
    columns = {}
    for column in holder.get("columns") or holder.get("children") or ():
        columns |= {prefix + column["name"]: column, **columns_of(column, f"{prefix}{column['name']}.")}
    return columns


def copy_of(value):
    return json.loads(json.dumps(value))


def quoted(name):
    return f'"{name}"' if "." in name else name
