from catalog_sync.stages.validate.stage import validate

__all__ = ["validate"]
