"""Where the server and its pages are. This goes nowhere, and is quick to import."""

import os
import re
from urllib.parse import quote

from catalog_sync.openmetadata.names import Naming

URL, TOKEN, TIMEOUT = "OPENMETADATA_URL", "OPENMETADATA_TOKEN", "OPENMETADATA_TIMEOUT"


def address() -> str:
    return os.getenv(URL, "").strip().rstrip("/").removesuffix("/v1")


def page_of(naming: Naming, urn: str) -> str:
    site, place = re.fullmatch(r"(https?://[^@\s]+)/api", address()), naming.place(urn)
    return f"{site[1]}/{place.kind}/{quote(place.full_name, safe='')}" if site and place else ""
