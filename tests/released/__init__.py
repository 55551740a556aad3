"""What release 0.1.0 offered its users. These tests allow additions, and fail on any removal or change.

The release itself wrote or accepted each file in samples/. Do not edit or record them again to make a test pass.
Of the product, import only `catalog_sync.api` and `catalog_sync.cli.main` here. Wording is not part of the contract.
"""
