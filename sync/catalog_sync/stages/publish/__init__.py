from catalog_sync.stages.publish.guards import Guards
from catalog_sync.stages.publish.stage import publish

__all__ = ["Guards", "publish"]
