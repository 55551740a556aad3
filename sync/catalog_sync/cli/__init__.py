from catalog_sync.cli.main import main

__all__ = ["main"]
