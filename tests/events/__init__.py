"""GitHub's events, with the fields that catalog-sync reads."""

from pathlib import Path
from string import Template


def payload(event, **fields):
    fields = {"action": "synchronize", "state": "open", "merged": "false", "labels": "[]", **fields}
    return Template(Path(__file__).with_name(f"{event}.json").read_text()).substitute(fields)


def pull_url(number):
    return f"https://github.example/acme/warehouse/pull/{number}"
