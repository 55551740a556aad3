"""Settings that save time in a test's process and change no result."""

import gc
from functools import partial

from cryptography.hazmat.primitives import serialization

# Git's sample hooks, its housekeeping and its waits for the disk are of no use in a throwaway repository.
GIT_CONFIG = """
[init]
templateDir =
[maintenance]
auto = false
[receive]
autoGc = false
[core]
fsync = none
"""


def trust_private_keys():
    """Google's clients load their key several times in a run, and OpenSSL would test its primes each time."""
    serialization.load_pem_private_key = partial(
        serialization.load_pem_private_key, unsafe_skip_rsa_key_validation=True
    )


def freeze_imported_objects():
    """Keep the garbage collector from searching the SDK's many objects again and again."""
    gc.collect()
    gc.freeze()
