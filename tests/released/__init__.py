"""What earlier releases stored must still open, with the same meaning. These tests allow additions.

A release itself wrote or accepted each file in samples/. Do not edit or record them again to make a test pass.
Those that have a commit in their path come from that commit, and the others from release 0.1.0.
Of the product, import only `catalog_sync.api` and `catalog_sync.cli.main` here. Wording is not part of the contract.
"""
