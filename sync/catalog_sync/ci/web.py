"""JSON over HTTP with the standard library, waiting out rate limits."""

import json
import time
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen

RETRIES = 5
TIMEOUT = 30
_LONGEST_WAIT = 120


def request_json(method: str, url: str, token: str, body: bytes | None, headers: dict[str, str]) -> Any:
    request = Request(url, body, {"User-Agent": "catalog-sync", **headers}, method=method)
    request.add_unredirected_header("Authorization", f"Bearer {token}")
    attempt = 0
    while True:
        try:
            with urlopen(request, timeout=TIMEOUT) as response:
                return json.load(response)
        except HTTPError as error:
            attempt += 1
            wait = error.headers.get("Retry-After", "1" if error.code == 429 else "")
            if attempt > RETRIES or not wait.isdigit() or int(wait) > _LONGEST_WAIT:
                raise
            error.close()
            time.sleep(int(wait))
