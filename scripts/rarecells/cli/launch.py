"""Run Snakemake in this process, with the terminal as its logger plugin."""

import gc
import logging
import os
import signal
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import NoReturn

from rarecells.cli.terminal import Terminal
from rarecells.workflow.commands import ECHO

PLUGIN = "rarecells"


def launch(arguments: list[str]) -> int:
    """Returns the exit status. One --verbose gives Snakemake's usual output, and a second its debugging."""
    if is_verbose := "--verbose" in arguments:
        arguments.remove("--verbose")
    # Searching for garbage among Snakemake's libraries, while they load, would show in a short run.
    gc.disable()
    from snakemake import cli
    from snakemake.exceptions import print_exception

    try:
        parser, flags = cli.parse_args(arguments)
        gc.freeze()
        gc.enable()
        run = partial(cli.args_to_api, flags, parser)
        return int(not run()) if is_verbose or chooses_own_output(flags) else watch(run, plug_in(flags))
    except Exception as error:
        print_exception(error)
        return 1


def watch(run: Callable[[], bool], terminal: Terminal) -> int:
    try:
        return terminal.conclude(has_succeeded=run())
    except KeyboardInterrupt:
        return terminal.conclude(has_succeeded=False)
    except SystemExit as stop:
        if not isinstance(stop.code, str):
            raise
        return terminal.conclude(has_succeeded=False, refusal=stop.code)


def chooses_own_output(flags: Namespace) -> bool:
    return bool(flags.quiet or flags.printshellcmds or flags.logger or flags.debug or flags.debug_dag)


def plug_in(flags: Namespace) -> Terminal:
    from snakemake_interface_logger_plugins.base import LogHandlerBase
    from snakemake_interface_logger_plugins.registry import LoggerPluginRegistry

    terminal = Terminal(is_dry=flags.dryrun, has_colour=not flags.nocolor)

    class LogHandler(LogHandlerBase):
        writes_to_stream = has_filter = has_formatter = True
        writes_to_file = needs_rulegraph = False
        follow_rarecells = terminal.follow

        def emit(self, record: logging.LogRecord) -> None:
            terminal.hear(record)

    def interrupt(*_: object) -> NoReturn:
        """The jobs get the signal too, and their end is then no failure."""
        terminal.is_interrupted = True
        raise KeyboardInterrupt

    registry = LoggerPluginRegistry()
    plugin = ModuleType(registry.module_prefix + PLUGIN)
    vars(plugin).update(LogHandler=LogHandler)
    registry.register_plugin(plugin.__name__, plugin)
    flags.logger = [PLUGIN]
    os.environ[ECHO] = os.devnull
    if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:
        signal.signal(signal.SIGINT, interrupt)
    return terminal
