"""The same tests as for the stand-ins. This file's name keeps pytest from collecting it unless it is named."""

from test_catalog.test_contract import *  # noqa: F403

pytestmark = []  # the `server` fixture chooses the catalogs here
