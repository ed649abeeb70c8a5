"""torchrun, with its store on a socket that is bound to loopback. By itself it listens on every interface."""

import functools
import socket
import sys

from torch.distributed import run
from torch.distributed.elastic.rendezvous import static_tcp_rendezvous

if __name__ == "__main__":
    listener = socket.create_server(("127.0.0.1", 0))
    host, port = listener.getsockname()
    store = functools.partial(static_tcp_rendezvous.TCPStore, master_listen_fd=listener.detach())
    static_tcp_rendezvous.TCPStore = store
    run.main([f"--master-addr={host}", f"--master-port={port}", f"--local-addr={host}", *sys.argv[1:]])
