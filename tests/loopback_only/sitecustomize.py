"""Loaded by the test cluster's processes: refuses, and reports, any use of an address other than loopback."""

import sys


def refuse_other_addresses(event, arguments):
    if event in ("socket.bind", "socket.connect", "socket.sendto"):
        address = arguments[1]
        if isinstance(address, tuple) and address[0] not in ("127.0.0.1", "::1"):
            print(f"NOT LOOPBACK: {event} {address}", file=sys.stderr, flush=True)
            raise PermissionError(f"tests may use only loopback, not {address}")


sys.addaudithook(refuse_other_addresses)
