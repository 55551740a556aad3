"""Settings that save time in a test's process and change no result."""

import atexit
import gc
import os
import shutil
import sys
import tempfile
from functools import cache, partial
from pathlib import Path

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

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


def keep_temporary_files_in_memory(folder="/dev/shm"):
    """Each run flushes and replaces files, which waits for the disk. A container's folder is often too small."""
    if "TMPDIR" in os.environ or not os.access(folder, os.W_OK):
        return
    if shutil.disk_usage(folder).free > 2 * 10**9 and not os.statvfs(folder).f_flag & os.ST_NOEXEC:
        os.environ["PYTEST_DEBUG_TEMPROOT"] = folder  # where a failed test's files stay
        os.environ["TMPDIR"] = tempfile.tempdir = temporary = tempfile.mkdtemp(dir=folder)
        Path(temporary).chmod(0o711)  # the database servers may run as another user
        # DataHub's source keeps files until Python ends, and would then complain that they are gone.
        atexit.register(shutil.rmtree, temporary)
        atexit.register(setattr, sys, "unraisablehook", lambda _: None)


def trust_private_keys():
    """Google's clients load their key several times in a run, and OpenSSL would test its primes each time."""
    serialization.load_pem_private_key = partial(
        serialization.load_pem_private_key, unsafe_skip_rsa_key_validation=True
    )


def reuse_private_keys():
    """The embedded warehouse makes up a key each time that it starts, and finding the primes is slow."""
    rsa.generate_private_key = cache(rsa.generate_private_key)


def freeze_live_objects():
    """Keep the garbage collector from searching the SDK's many objects again and again."""
    gc.collect()
    gc.freeze()
