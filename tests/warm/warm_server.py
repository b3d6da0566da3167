"""warm_server.py SOCKET: load the libraries once, and fork a new process for each run of Snakemake and each step.

On the tests' small data, three quarters of a job is loading libraries. Nothing of rarecells is loaded here.
"""

import gc
import marshal
import os
import runpy
import select
import socket
import sys
from contextlib import suppress
from importlib import import_module

import numba
from numba.core.registry import cpu_target
from snakemake.cli import get_argument_parser
from threadpoolctl import ThreadpoolController

LIBRARIES = [
    *("anndata", "jinja2", "pandas", "pyarrow.dataset", "pyarrow.parquet", "pydantic.type_adapter", "smart_open"),
    *(f"scipy.{part}" for part in ("cluster.vq", "ndimage", "sparse.linalg", "stats")),
]


def next_client(listener):
    """Returns only in a new process. The server ends when the tests close its standard input."""
    while listener in select.select([listener, sys.stdin], [], [])[0]:
        client = listener.accept()[0]
        if not os.fork():
            listener.close()
            return client
        client.close()
    with suppress(ChildProcessError):
        while True:
            os.wait()
    os._exit(0)


def fork_and_report(client):
    """Returns only in a new process, whose exit status the client gets."""
    if job := os.fork():
        client.sendall(b"%d" % os.waitstatus_to_exitcode(os.waitpid(job, 0)[1]))
        os._exit(0)


def become(client, pools):
    """Take on the client's streams, command, folder and variables. Returns the module that it was to run."""
    for number, stream in enumerate(socket.recv_fds(client, 1, 3)[1]):
        os.dup2(stream, number)
        os.close(stream)
    with client, client.makefile("rb") as request:
        sys.orig_argv, sys.argv, folder, variables, sys.path[:] = marshal.loads(request.read())
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(variables)
    if "--threads" in sys.argv:
        # The libraries would have read this as they loaded.
        threads = os.environ["NUMBA_NUM_THREADS"] = sys.argv[sys.argv.index("--threads") + 1]
        numba.config.reload_config()
        pools.limit(limits=int(threads))
    return sys.argv[0]


if __name__ == "__main__":
    listener = socket.create_server(sys.argv[1], family=socket.AF_UNIX)
    print("Listening.", flush=True)
    gc.disable()
    for library in LIBRARIES:
        import_module(library)
    # These load Snakemake's plugins, and all that Numba needs to read its cache.
    get_argument_parser()
    cpu_target.target_context.refresh()
    pools = ThreadpoolController()
    gc.freeze()
    gc.enable()
    client = next_client(listener)
    fork_and_report(client)
    runpy.run_module(become(client, pools), run_name="__main__", alter_sys=True)
