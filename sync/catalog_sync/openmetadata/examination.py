"""What `doctor` tries on OpenMetadata, and what the token may do there. This changes nothing."""

from collections.abc import Iterator, Sequence

from catalog_sync.model.change import Refused
from catalog_sync.model.problem import Exit
from catalog_sync.model.results.commands import Finding, tried
from catalog_sync.model.state import TableState
from catalog_sync.openmetadata.api import Denied, by_name
from catalog_sync.openmetadata.entities.documents import HISTORY, LINEAGE, METADATA
from catalog_sync.openmetadata.entities.history import INGESTION_BOT, Role
from catalog_sync.openmetadata.names import Place
from catalog_sync.openmetadata.patches import KEEPS_CONDITIONAL_WRITES, send_patch
from catalog_sync.openmetadata.store import Server


def examine(server: Server, address: str) -> Iterator[Finding]:
    api = server.api
    version = f"{address} is OpenMetadata {'.'.join(map(str, api.version))}."
    if api.version >= KEEPS_CONDITIONAL_WRITES:
        yield Finding("OpenMetadata", "ok", version)
    else:
        message = f"{version} An edit that is saved in the same instant as a write can be lost."
        yield Finding("OpenMetadata", "warning", message, "Upgrade to 1.13.1 or later.")
    if api.user == INGESTION_BOT:
        message = f"The token is that of {INGESTION_BOT}, so the warehouse's comments cannot be told from edits."
        yield Finding("Token", "warning", message, "Make a bot for catalog-sync, and use its token.")
    elif server.directory.role_of(api.user) is Role.PERSON:
        message = f"{api.user} is not a bot, so what a run writes with this token counts as that person's edit."
        yield Finding("Token", "warning", message, "Make a bot for catalog-sync, and publish with its token.")
    else:
        yield Finding("Token", "ok", f"OpenMetadata knows us as {api.user}.")
    if api.service_type == "BigQuery":
        yield Finding("Service", "ok", f"`{api.service}` is a BigQuery service.")
    else:
        message = f"`{api.service}` is a {api.service_type} service, not a BigQuery one."
        yield Finding("Service", "failed", message, "Correct `catalog.service` in datasets.yml.", Exit.USAGE)


def examine_tables(server: Server, tables: Sequence[TableState]) -> Iterator[Finding]:
    if tables:
        yield from tried("Reads", _try_reads(server, tables[0]))


def examine_writes(server: Server, tables: Sequence[TableState]) -> Iterator[Finding]:
    if not tables:
        yield Finding("Writes", "skipped", "No sample table is in the catalog to try a conditional write on.")
        return
    yield from tried("Writes", _try_conditional_write(server, Place("table", tables[0].full_name)))


def write_privileges(server: Server, table: str) -> list[str]:
    """Ask what the token may change of a table, or of any table if this one is not there."""
    api = server.api
    with api.expecting_its_answers():
        answer = api.find(by_name("permissions/table", table))
        if answer is None:
            answer = api.get("permissions/table")
        allowed = {permission["operation"] for permission in answer["permissions"] if permission["access"] == "allow"}
    edits = {"EditAll"} & allowed or {operation for operation in allowed if operation.startswith("Edit")}
    return sorted(edits | (allowed & {"Create", "Delete"}))


def _try_reads(server: Server, table: TableState) -> Iterator[Finding]:
    server.read([table.urn], [METADATA, HISTORY, LINEAGE])
    yield Finding("Reads", "ok", "The token may read a table's metadata, versions and lineage.")


def _try_conditional_write(server: Server, place: Place) -> Iterator[Finding]:
    """Send patches that hold only the condition, so that a server that ignores it still changes nothing."""
    entity = server.entity(place)
    send_patch(server.api, place.collection, entity, [])
    try:
        send_patch(server.api, place.collection, {**entity, "updatedAt": 1}, [])
    except Denied:
        raise
    except Refused:
        yield Finding("Writes", "ok", "The token may edit tables, and a write from an outdated read is refused.")
    else:
        message = "OpenMetadata accepted a write from an outdated read, so a run could erase a person's edit."
        yield Finding("Writes", "failed", message, "Upgrade OpenMetadata.", Exit.SERVICE)
