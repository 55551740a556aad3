from catalog_sync.pipeline.publish.guards import Guards
from catalog_sync.pipeline.publish.stage import publish

__all__ = ["Guards", "publish"]
