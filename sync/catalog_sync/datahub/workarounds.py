"""Keeps DataHub's SDK from reporting to third parties."""

import os
from functools import cache

_SWITCHES = {"DATAHUB_TELEMETRY_ENABLED": "false", "SENTRY_DSN": ""}


@cache
def silence_sdk() -> None:
    """Call before importing any part of the SDK: it reads both switches once, at import."""
    saved = {name: os.environ[name] for name in _SWITCHES if name in os.environ}
    os.environ.update(_SWITCHES)
    try:
        from datahub.telemetry.telemetry import telemetry_instance
    finally:
        # A host program, such as Airflow, may need its own Sentry address.
        for name in _SWITCHES:
            del os.environ[name]
        os.environ.update(saved)
    # The host program may also have imported the SDK first.
    telemetry_instance.enabled = False
    telemetry_instance.sentry_enabled = False
