"""Python runs this as it starts. It hands Snakemake and the steps to warm_server.py, and ends as they do."""

import os
import sys

# The command stays cold unless a test asks, since a forked copy would not get the test's signals.
MODULES = ("snakemake", "rarecells.steps", os.environ.get("RARECELLS_ALSO_WARM"))

if address := os.environ.get("RARECELLS_WARM_SERVER"):
    words = [word for word in sys.orig_argv[1:] if word != "-P"]
    # An MPI rank starts with `-m mpi4py`, and so stays a process of its launcher.
    if words[:1] == ["-m"] and words[1] in MODULES:
        import marshal
        import socket

        with socket.socket(socket.AF_UNIX) as server:
            server.connect(address)
            socket.send_fds(server, [b"."], [0, 1, 2])
            server.sendall(marshal.dumps((sys.orig_argv, words[1:], os.getcwd(), dict(os.environ), sys.path)))  # noqa: PTH109
            server.shutdown(socket.SHUT_WR)
            os._exit(int(server.recv(8) or 1))
