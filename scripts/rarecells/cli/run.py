"""Start the workflow that came with this copy of the package."""

import argparse
import hashlib
import json
import shutil
from contextlib import suppress
from pathlib import Path

from rarecells.caches import CACHE, ensure_cache_folder
from rarecells.errors import InputError
from rarecells.io.faults import reading
from rarecells.io.results.output import replacing
from rarecells.io.text.encoding import decoded
from rarecells.locations import WORKFLOW

INTERRUPTED = 130
"""The exit status after Ctrl-C, as shells give it."""
LEAST_FREE_BYTES = 2**20
CONFIG = "config.yaml"
PROFILE = Path("slurm", "profile.yaml")


def snakemake_arguments(flags: list[str], *, is_demo: bool) -> list[str]:
    """The user's flags, after the defaults that they leave open."""
    if flags and flags[0].endswith((".yaml", ".yml")) and not flags[0].startswith("-"):
        # The second flag keeps a target from being taken for another config file.
        flags = ["--configfile", flags[0], "--rerun-incomplete", *flags[1:]]
    parser = argparse.ArgumentParser(prog="rarecells", add_help=False, allow_abbrev=False)
    parser.add_argument("--configfile", "--configfiles", nargs="+", type=Path, default=[])
    parser.add_argument("--directory", "-d", type=Path, default=Path())
    parser.add_argument("--cores", "-c", "--jobs", "-j", "--profile", "--executor", "-e", dest="size", nargs="?")
    given, _ = parser.parse_known_args(flags)

    defaults = [] if given.size else ["--cores", "all"]
    for config in given.configfile:
        if is_demo:
            raise InputError(f"The demo has a config of its own. For yours: rarecells run {config}")
        if not config.is_file():
            raise InputError(f"{config} does not exist (looked for {config.absolute()}).")
    if not is_demo and not given.configfile:
        if not (config := given.directory / CONFIG).is_file():
            raise InputError(
                f"There is no {config.absolute()}. Write it with `rarecells init YOUR_FILES`, "
                "or name another: rarecells run FILE.yaml"
            )
        defaults += ["--configfile", str(as_utf8(config.absolute(), given.directory))]
    if given.directory.is_dir() and shutil.disk_usage(given.directory).free < LEAST_FREE_BYTES:
        raise InputError(f"The disk of {given.directory.absolute()} is full. Make room and run again.")
    ensure_cache_folder(lambda: given.directory / CACHE)
    readable = {config: str(as_utf8(config, given.directory)) for config in given.configfile}
    flags = [readable.get(Path(flag), flag) for flag in with_profile_path(flags, given.directory)]
    return [*defaults, "--snakefile", str(WORKFLOW / "Snakefile"), "--rerun-incomplete", *flags]


def as_utf8(config: Path, directory: Path) -> Path:
    """Snakemake reads no other encoding, so it gets a copy of a config that was saved in one."""
    with reading(config, "a config"):
        text = decoded(content := config.read_bytes())
    check_syntax(text, config)
    if text.encode() == content:
        return config
    copy = directory / ".snakemake" / "configs" / hashlib.sha256(content).hexdigest()[:16] / config.name
    with replacing(copy) as draft:
        draft.write_bytes(text.encode())
    return copy.absolute()


def check_syntax(text: str, config: Path) -> None:
    """Snakemake's own error names neither the file nor the line. It also takes JSON, which may hold tabs."""
    # Not at the top, so that --help stays quick.
    import yaml

    with suppress(json.JSONDecodeError):
        json.loads(text)
        return
    try:
        yaml.compose(text, yaml.SafeLoader)
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise InputError(f"{config.name}, line {line} has an invisible character. Type the line again.") from None
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        assert mark
        if text[mark.index :].startswith("\t"):
            raise InputError(f"{config.name}, line {mark.line + 1} has a tab. Use spaces instead.") from None
        raise InputError(
            f"{config.name} is not valid YAML at or before line {mark.line + 1}: {error.problem}. Check that keys "
            "of one level line up, that each colon has a space after it, and that brackets and quotes are closed."
        ) from None


def with_profile_path(flags: list[str], directory: Path) -> list[str]:
    """`--profile slurm` means the user's copy of the profile, if there is one, or else the one that came along."""
    profile = next(path for folder in (directory, Path(), WORKFLOW) if (path := folder / PROFILE).is_file())
    named = [
        part
        for flag in flags
        for part in (flag.split("=", 1) if flag.startswith(("--profile=", "--configfile")) else [flag])
    ]
    pairs = zip(["", *named], named, strict=False)
    return [str(profile.absolute()) if pair == ("--profile", "slurm") else pair[1] for pair in pairs]
