"""Parse the command line. Each command imports what it needs late, so that --help answers at once."""

import argparse
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rarecells import __version__
from rarecells.cli import run
from rarecells.errors import exit_on_fault
from rarecells.locations import benchmark_module

FLAGS = (
    "--verbose shows all that Snakemake and the steps say. "
    "Any other flag or target goes to Snakemake, such as --dry-run, --cores 4, --profile slurm or --sdm conda."
)


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="rarecells",
        description="Find rare cell populations in single-cell sequencing (CIARA) and cytometry (FLARE).",
        epilog="To start: rarecells init YOUR_FILES, then rarecells run.",
    )
    parser.add_argument("--version", action="version", version=f"rarecells {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add(name: str, summary: str, **options: str) -> argparse.ArgumentParser:
        sentence = f"{summary[0].upper()}{summary[1:]}."
        return commands.add_parser(name, help=summary, description=sentence, **options)  # type: ignore[arg-type]

    add("demo", "analyse simulated data with both methods", usage="%(prog)s [FLAG...]", epilog=FLAGS)
    init = add("init", "look at your files, and write config.yaml and sample sheets for them")
    init.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="FCS files, count matrices, or their folders")
    init.add_argument("--tables", choices=["counts", "events"], help="what .csv, .tsv and .txt files hold")
    data = add("data", "download a public data set, to try rarecells on")
    data.add_argument("set", metavar="SET", help="such as pbmc3k or covid_tcell; docs/benchmarks.md lists them")
    data.add_argument("folder", nargs="?", type=Path, metavar="FOLDER", help="a new folder; by default, the set's name")
    data.add_argument("--mirror", metavar="URL", help="a server that has the source files, in place of GitHub")
    add("run", "run the analyses of config.yaml", usage="%(prog)s [CONFIG.yaml] [FLAG...] [TARGET...]", epilog=FLAGS)
    profile = add("slurm-profile", "write slurm/profile.yaml, in which you set your account and partition")
    for writer in (init, profile):
        writer.add_argument("-d", "--directory", type=Path, default=Path(), help="where to write; by default, here")
    return parser


@contextmanager
def exit_on_interrupt() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        sys.exit(run.INTERRUPTED)


def main() -> None:
    parser = make_parser()
    name, *flags = sys.argv[1:] or ["--help"]
    with exit_on_fault(), exit_on_interrupt():
        if name in ("demo", "run") and not {"-h", "--help"} & set(flags):
            from rarecells.cli.launch import launch

            sys.exit(launch(run.snakemake_arguments(flags, is_demo=name == "demo")))
        command = parser.parse_args([name, *flags])
        from rarecells.cli import init

        if name == "data":
            folder = command.folder or Path(command.set)
            print(benchmark_module("public.download").write_new_set(command.set, command.mirror, folder))
        elif name == "init":
            print(init.start_project(command.paths, command.directory, command.tables))
        else:
            print(init.copy_profile(command.directory))


if __name__ == "__main__":
    main()
