"""OpenMetadata's REST API: versions, conditions, validators, and the ways it says 200 without storing."""

from standins.openmetadata.basics import READ_TOKEN, SERVICE, TOKEN, Refusal, columns_of, is_write, label
from standins.openmetadata.server import OpenMetadata

__all__ = ["READ_TOKEN", "SERVICE", "TOKEN", "OpenMetadata", "Refusal", "columns_of", "is_write", "label"]
