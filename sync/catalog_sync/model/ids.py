"""The ids of tables and of what they refer to.

Ids are written as URNs, because sidecars may name them and reports and journals hold them.
"""

import hashlib
import json
import re

ENVS = "CERT CORP DEV EI NON_PROD PRD PRE PROD QA RVW SANDBOX SBX SIT STG TEST TST UAT".split()  # noqa: SIM905
_TABLE = "urn:li:dataset:(urn:li:dataPlatform:"


def table_id(platform: str, name: str, env: str) -> str:
    return f"{_TABLE}{platform},{name},{env})"


def dataset_id(platform: str, instance: str, **names: str) -> str:
    """Make the id of a dataset or schema, as DataHub's sources do. `instance` is the env where there is no other."""
    key = json.dumps({"platform": platform, "instance": instance, **names}, separators=(",", ":"), sort_keys=True)
    return make_id("container", hashlib.md5(key.encode(), usedforsecurity=False).hexdigest())


def is_dataset_id(text: str) -> bool:
    return entity_type(text) == "container"


def noun_of(urn: str) -> str:
    return "dataset" if is_dataset_id(urn) else "table"


def id_parts(urn: str) -> tuple[str, str, str]:
    """Split a table's id into its platform, its full name and its env."""
    platform, _, name_and_env = urn.removeprefix(_TABLE).removesuffix(")").partition(",")
    name, _, env = name_and_env.rpartition(",")
    return platform, name, env


def in_env(urn: str, env: str) -> str:
    return table_id(*id_parts(urn)[:2], env)


def make_id(entity_type: str, name: str) -> str:
    return f"urn:li:{entity_type}:{escaped(name)}"


def entity_type(text: str) -> str:
    """Return the type that an id names, such as `tag`, or "" for text that is no id."""
    return text.split(":")[2] if text.startswith("urn:li:") else ""


def is_table_id(text: str) -> bool:
    return entity_type(text) == "dataset"


def short(urn: str) -> str:
    """Return an id's last part: `urn:li:tag:pii` gives `pii`."""
    return urn.split(":", 3)[-1]


def readable(text: str) -> str:
    """Give the name in an id, for people to read. Any other text stays as it is."""
    if not re.fullmatch(r"urn:li:\w+:(?!.*urn:li:(?!dataPlatform))[^\n]+", text):
        return text
    return id_parts(text)[1] if is_table_id(text) else unescaped(short(text))


def escaped(name: str) -> str:
    return name.replace("(", "%28").replace(")", "%29").replace(",", "%2C")


def unescaped(name: str) -> str:
    return name.replace("%28", "(").replace("%29", ")").replace("%2C", ",")


def last_name(urn: str) -> str:
    """Return a table's name without its project and dataset."""
    return id_parts(urn)[1].rpartition(".")[2]


def base_name(table: str) -> str:
    """Return the part of a table's name that all its spellings and date shards share."""
    return re.sub(r"(?:_|\d{8}|\d*\*|yyyymmdd){1,6}$", "", table.lower())
