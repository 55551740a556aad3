"""Plain HTTP for what the tests do beside the command. It shares no code with the product."""

import requests


class Client:
    def __init__(self, address, token):
        self._address = address
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}

    def call(self, method, path, body=None, headers=None, may_be_absent=False):
        options = {"headers": self._headers | (headers or {}), "timeout": 120, "allow_redirects": False}
        reply = requests.request(method, f"{self._address}/{path}", json=body, **options)
        if may_be_absent and reply.status_code == 404:
            return None
        if reply.status_code not in (200, 201):
            raise requests.HTTPError(f"{method} {path} was answered with {reply.status_code}: {reply.text[:500]}")
        return reply.json() if reply.content else None


def remove_all(remove, things):
    """Try to remove every thing, and then name those that are left."""
    left = []
    for thing in things:
        try:
            remove(thing)
        except requests.RequestException as error:
            left.append(f"{thing}: {error}")
    assert not left, "These may be left in the catalog, so remove them by hand:\n" + "\n".join(left)
