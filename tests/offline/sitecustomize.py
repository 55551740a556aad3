"""Refuses any connection that would leave loopback. On PYTHONPATH, it covers the commands that tests start too."""

import ipaddress
import os
import sys
from pathlib import Path


def is_loopback(host):
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host in ("localhost", "", None)


def refuse_outside(event, arguments):
    if event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    host = host.decode() if isinstance(host, bytes) else host
    # `make test-live` allows its catalog. A connection names only an IP address, so the look-up before it decides.
    allowed = os.environ.get("OUTSIDE_ALLOWED")
    if allowed and (host == allowed or event == "socket.connect"):
        return
    if not is_loopback(host):
        # Libraries swallow the error, so the attempt is also written where the test will look.
        with Path(os.environ["OUTSIDE_ATTEMPTS"]).open("a") as attempts:
            attempts.write(f"{host}\n")
        raise ConnectionRefusedError(f"tests may not reach {host}")


sys.addaudithook(refuse_outside)
