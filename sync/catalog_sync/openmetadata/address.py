"""Where the server and its pages are. This sends no request, and is quick to import."""

import os
import re
from urllib.parse import quote

from catalog_sync.openmetadata.names import Naming

URL = "OPENMETADATA_URL"
TOKEN = "OPENMETADATA_TOKEN"
TIMEOUT = "OPENMETADATA_TIMEOUT"


def address() -> str:
    return os.getenv(URL, "").strip().rstrip("/").removesuffix("/v1")


def page_of(naming: Naming, urn: str) -> str:
    site = re.fullmatch(r"(https?://[^@\s]+)/api", address())
    place = naming.place(urn)
    return f"{site[1]}/{place.kind}/{quote(place.full_name, safe='')}" if site and place else ""
