"""The HTTP session through which Google's client reaches the embedded warehouse."""

from typing import Any

from google.auth.credentials import AnonymousCredentials
from google.auth.transport.requests import AuthorizedSession
from requests import Response

from catalog_sync.model.problem import ServiceError


class Session(AuthorizedSession):
    def __init__(self) -> None:
        super().__init__(AnonymousCredentials())  # type: ignore[no-untyped-call]
        self.hooks["response"].append(_raise_refusal)

    def __deepcopy__(self, memo: object) -> "Session":
        # A session travels in a recipe's settings, which are copied. The usual copy would lose Google's attributes.
        return Session()


def _raise_refusal(response: Response, **options: Any) -> None:
    """Raise the error here. Google's client would raise its own, which is reported as BigQuery's answer."""
    if response.status_code == 400:
        message = response.json()["error"]["message"]
        if response.request.method == "POST":
            message = f"The embedded warehouse could not run the query: {message}"
        raise ServiceError("warehouse-refused", message, "Fix the cause, and run again.")
