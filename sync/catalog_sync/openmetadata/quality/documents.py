"""A test case's id and its document.

What it checks is in its parameters, so that its description is left to people, and no sanitiser touches ours.
"""

import hashlib
import re

from catalog_sync.model.change import Json
from catalog_sync.model.ids import entity_type, make_id
from catalog_sync.model.table import DataTest
from catalog_sync.openmetadata.names import name_in

# Catalogs hold these names, and the form of a case's name, so they can never change.
TABLE_DEFINITION = "catalogSyncTableTest"
COLUMN_DEFINITION = "catalogSyncColumnTest"
PARAMETERS = {
    "logic": "What the test checks.",
    "column": "The column or nested field that it checks.",
    "commit": "The commit that last changed it.",
}
_OUR_NAME = re.compile(r"catalog-sync-[0-9a-f]{16}")
_ID_TYPE = "assertion"
_COLUMNS = "::columns::"


def case_name(test: DataTest) -> str:
    return f"catalog-sync-{hashlib.sha256(test.key.encode()).hexdigest()[:16]}"


def is_ours(case: Json) -> bool:
    return _OUR_NAME.fullmatch(case["name"]) is not None


def case_id(table: str, name: str) -> str:
    return make_id(_ID_TYPE, f"{table}/{name}")


def is_case_id(urn: str) -> bool:
    return entity_type(urn) == _ID_TYPE


def table_and_name(urn: str) -> tuple[str, str]:
    table, _, name = name_in(urn).rpartition("/")
    return table, name


def link_to(table: str, column: str = "") -> str:
    """Link to a table or a column. The server takes no nested field, and not every character."""
    top_level = column.partition(".")[0]
    field = _COLUMNS + top_level if re.fullmatch(r"\w+", top_level) else ""
    return f"<#E::table::{table}{field}>"


def linked_table(case: Json) -> str:
    return str(case["entityLink"]).removeprefix("<#E::table::").removesuffix(">").partition("::")[0]


def definition_for(document: Json) -> str:
    return COLUMN_DEFINITION if _COLUMNS in document["entityLink"] else TABLE_DEFINITION


def document_of(case: Json) -> Json:
    stored = {parameter.get("name"): parameter.get("value") for parameter in case.get("parameterValues") or ()}
    return {
        "displayName": case.get("displayName") or case["name"],
        "entityLink": case["entityLink"],
        "deleted": bool(case.get("deleted")),
        **{name: stored.get(name) or "" for name in PARAMETERS},
    }


def parameters_of(document: Json) -> list[Json]:
    return [{"name": name, "value": document[name]} for name in PARAMETERS if document[name]]
