"""Run one step: python -m rarecells.steps --threads N [--log FILE] MODULE.FUNCTION NAME=VALUE..."""

import argparse
import atexit
import faulthandler
import gc
import importlib
import inspect
import logging
import os
import socket
import sys
import time
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from rarecells.errors import InputError
from rarecells.io.results.ledger import Ledger, Receipt, job_of, recording
from rarecells.locations import benchmark_module
from rarecells.steps.arguments import parse_argument
from rarecells.steps.progress import reporting_progress

THREAD_VARIABLES = ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
RANK_VARIABLES = ("PMI_RANK", "PMIX_RANK")
SECONDS_FOR_LAST_WORDS = 1
OBJECTS_BETWEEN_COLLECTIONS = 500_000
logger = logging.getLogger("rarecells")


def on_receipt(log: Path) -> AbstractContextManager[None]:
    """The workflow has begun the job's receipt."""
    folder, job = job_of(log)
    ledger = Ledger(folder)
    return recording(ledger, job, ledger.receipts.get(job, Receipt()))


class LogFormat(logging.Formatter):
    """Warnings and errors say so, and their later lines begin with a tab. The terminal finds them by that."""

    def formatMessage(self, record: logging.LogRecord) -> str:
        if record.levelno >= logging.WARNING:
            record.message = f"{record.levelname.title()}: {record.message.replace('\n', '\n\t')}"
        return super().formatMessage(record)


def log_to_stderr(speaker: str) -> logging.Handler:
    """The rule's command copies that stream to its log."""
    handler = logging.StreamHandler()
    handler.setFormatter(LogFormat(f"%(asctime)s {speaker}: %(message)s", "%H:%M:%S"))
    logger.addHandler(handler)
    logger.setLevel(logging.DEBUG)
    faulthandler.enable()
    return handler


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step")
    parser.add_argument("arguments", nargs="*")
    parser.add_argument("--threads", required=True)
    parser.add_argument("--log", type=Path, help="without it, the step keeps no receipt")
    command = parser.parse_intermixed_args()

    # The numerical libraries read these once, when the step's module imports them.
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, command.threads))
    # Pydantic would look for plugins in the metadata of every installed package.
    os.environ["PYDANTIC_DISABLE_PLUGINS"] = "1"
    module, _, name = command.step.rpartition(".")
    is_benchmark = module == "benchmark"
    has_receipt = command.log and not is_benchmark
    rank = next(filter(None, map(os.environ.get, RANK_VARIABLES)), None)
    handler = log_to_stderr(f"{name}, rank {rank}" if rank else name)
    logger.info("Started on %s. Threads: %s.", os.environ.get("SLURMD_NODENAME", socket.gethostname()), command.threads)
    try:
        with reporting_progress(handler), on_receipt(command.log) if has_receipt else nullcontext():
            steps = benchmark_module("steps") if is_benchmark else importlib.import_module(f"rarecells.steps.{module}")
            step = getattr(steps, name)
            parameters = inspect.signature(step).parameters
            texts = dict(argument.split("=", 1) for argument in command.arguments)
            logger.debug("Still running")
            step(**{key: parse_argument(text, parameters[key].annotation) for key, text in texts.items()})
        return 0
    except InputError as error:
        logger.error("%s", error)
    except MemoryError:
        logger.exception("Out of memory. Give the job more, or for FLARE, spread it over more `ranks`.")
    except Exception as error:
        logger.exception(
            "%s failed with %r. This is a fault in rarecells; please report it with its log.", command.step, error
        )
    if rank:
        # A launcher that is told to end all ranks may drop what they wrote last.
        time.sleep(SECONDS_FOR_LAST_WORDS)
    return 1


def skip_teardown(status: list[int]) -> None:
    """The last exit handler. Unloading the libraries would only take time, but MPI finishes in that stage."""
    if status and "mpi4py" not in sys.modules:
        sys.stdout.flush()
        os._exit(status[0])


if __name__ == "__main__":
    # On small data, collecting garbage among the libraries' objects is a quarter of a job: on import, and at exit.
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    status: list[int] = []
    atexit.register(skip_teardown, status)
    status.append(main())
    gc.freeze()
    sys.exit(status[0])
