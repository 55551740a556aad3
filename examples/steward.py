"""Does the same as `python -m catalog_sync.datahub.steward`."""

from catalog_sync.datahub.steward import main

if __name__ == "__main__":
    main()
