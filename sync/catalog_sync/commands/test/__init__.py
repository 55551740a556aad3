from catalog_sync.commands.test.command import run_tests

__all__ = ["run_tests"]
