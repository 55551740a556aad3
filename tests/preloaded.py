"""What every forked command would otherwise load for itself. Only the server that forks them imports this."""

from importlib import import_module
from pkgutil import walk_packages

import catalog_sync
import speed
from catalog_sync.datahub.workarounds import silence_sdk

_LIBRARIES = [
    "datahub.ingestion.workunit_processors",
    "google.oauth2.credentials",
    "grpc._interceptor",
    "grpc._plugin_wrapping",
    "pytest",  # each child imports the script that started the tests
    "rich._emoji_codes",
    "sqlglot.dialects.bigquery",
]

silence_sdk()
for module in walk_packages(catalog_sync.__path__, "catalog_sync."):
    if not module.name.endswith("__main__"):
        import_module(module.name)
for name in _LIBRARIES:
    import_module(name)
# The first use of each registry reads the entry points of every installed package.
import_module("datahub.ingestion.source.source_registry").source_registry.get("bigquery")
import_module("datahub.ingestion.sink.sink_registry").sink_registry.get("console")
speed.trust_private_keys()
speed.freeze_live_objects()
