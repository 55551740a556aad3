from catalog_sync.pipeline.validate.stage import validate

__all__ = ["validate"]
