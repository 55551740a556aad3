from catalog_sync.commands.import_datahub.command import import_datahub

__all__ = ["import_datahub"]
