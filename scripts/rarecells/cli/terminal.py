"""Show progress, warnings, errors and findings in place of Snakemake's job blocks, which stay in its log."""

import logging
import os
import re
import shutil
import sys
import textwrap
import threading
import time
from collections.abc import Callable
from contextlib import chdir, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

from rarecells.cli import job_logs
from rarecells.cli.run import INTERRUPTED, LEAST_FREE_BYTES

SECONDS_BETWEEN_READINGS = 1
WARNING, ERROR, HEADING = "33", "31", "1"
"""ANSI styles."""
WORTH_TELLING = re.compile(r"Creating conda|Downloading and installing|Waiting at most|Will exit after")
"""Those of Snakemake's remarks during a run that explain a wait."""
SAID_OTHERWISE = re.compile(r"CalledProcessError in file|Exiting because a job|At least one job did not complete")
OPENING = re.compile(r".{12,}?(?=[,.:](?: |$))|.+")
"""Of a rule's docstring: its first clause, or two if that is only a word."""
PLACE = re.compile(r".*\b(ciara|flare)/([^/]+)(?:/zoom/([^/]+))?/logs/[^/]+")


@dataclass
class Job:
    analysis: str
    task: str
    log: Path
    number: int
    last_pulse: str = ""

    def __str__(self) -> str:
        return ": ".join(filter(None, [self.analysis, self.task]))


def analysis_of(log: str) -> str:
    if not (place := PLACE.fullmatch(log)):
        return ""
    method, name, zoom = place.groups()
    return f"{method.upper()} {name}" + f", zoom {zoom}" * bool(zoom)


class Terminal:
    """Takes Snakemake's log records, from one thread, and reads the running jobs' logs from another."""

    def __init__(self, *, is_dry: bool = False, has_colour: bool = True) -> None:
        self.is_dry, self.has_colour = is_dry, has_colour
        self.stream = sys.stdout if is_dry else sys.stderr
        self.workflow: Any = None
        self.has_started = self.is_interrupted = self.is_up_to_date = False
        self.n_jobs = self.n_finished = 0
        self.jobs: dict[int, Job] = {}
        self.running: dict[int, Job] = {}
        self.failures: dict[int, tuple[str, str]] = {}
        """By job: what failed, and why."""
        self.errors: list[str] = []
        self.warned: set[str] = set()
        self.began, self.lock, self.has_ended = time.monotonic(), threading.RLock(), threading.Event()

    def follow(self, workflow: Any, findings: Callable[[], str]) -> None:
        """The Snakefile calls this, from the working directory."""
        self.workflow, self.findings, self.directory = workflow, findings, Path.cwd()
        threading.Thread(target=self.keep_reading, daemon=True).start()

    def say(self, text: str, style: str = "", stream: TextIO | None = None, *, hanging: int = 2) -> None:
        """On a screen, lines break between words, so that a path stays whole."""
        stream, lines = stream or self.stream, text.replace("\n\t", "\n  ").split("\n")
        if stream.isatty():
            width = shutil.get_terminal_size().columns
            wrapper = textwrap.TextWrapper(width, break_long_words=False, break_on_hyphens=False)
            for place, line in enumerate(lines):
                wrapper.subsequent_indent = " " * (len(line) - len(line.lstrip()) + hanging)
                lines[place] = wrapper.fill(line)
            if style and self.has_colour and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb":
                lines = [f"\033[{style}m{line}\033[0m" for line in lines]
        # The run goes on if a reader such as `head` has had enough.
        with suppress(BrokenPipeError):
            print(*lines, sep="\n", file=stream, flush=True)

    def note(self, text: str, style: str = "", *, count: str = "") -> None:
        margin = f"{time.strftime('%H:%M:%S') * (not self.is_dry)} {count:>{2 * len(str(self.n_jobs)) + 2}}  "
        self.say(margin + text, style, hanging=len(margin) * (not self.is_dry))

    def warn(self, text: str) -> None:
        """Several steps may read the same file, and have the same doubt."""
        if text not in self.warned:
            self.warned.add(text)
            self.say(f"Warning: {text}", WARNING)

    def hear(self, record: Any) -> None:
        text = record.getMessage().strip()
        with self.lock:
            match getattr(record, "event", None):
                case "workflow_started":
                    self.has_started = True
                case "run_info":
                    self.plan(record.stats)
                case "job_info" if record.log:
                    self.start(record)
                case "job_finished" if record.job_id in self.running:
                    self.read_log(self.running.pop(record.job_id))
                    self.failures.pop(record.job_id, None)
                    self.n_finished += 1
                case "job_error" if record.jobid in self.running:
                    self.fail(record.jobid, record.rule_msg)
                case _ if record.levelno >= logging.ERROR:
                    self.errors += [] if SAID_OTHERWISE.search(text) else [text]
                case _ if record.levelno >= logging.WARNING:
                    self.warn(text)
                case None if text.startswith("Nothing to be done"):
                    self.is_up_to_date = True
                case None if text.startswith("Terminating processes"):
                    self.say("\nEnding the steps that are running.")
                case None if self.has_started and WORTH_TELLING.match(text):
                    self.note(text)
                # Such flags as --unlock and --report start no run, and answer in this way.
                case None if not self.has_started and not text.startswith("Assuming unrestricted"):
                    self.say(text)

    def plan(self, n_jobs_by_rule: dict[str, int]) -> None:
        if self.n_jobs:
            return
        # A rule with no log only gathers targets.
        self.n_jobs = sum(n_jobs_by_rule.get(rule.name, 0) for rule in self.workflow.rules if rule.log)
        steps = f"{self.n_jobs:,} step{'s' * (self.n_jobs != 1)}"
        if self.is_dry:
            self.say(f"This is a dry run. A run would take {steps}:", HEADING)
        elif self.workflow.non_local_exec:
            self.say(f"Running {steps} on the cluster. Each is shown when it joins the queue.", HEADING)
        else:
            self.say(f"Running {steps}.", HEADING)

    def start(self, record: Any) -> None:
        purpose = self.workflow.get_rule(record.rule_name).docstring or record.rule_name.replace("_", " ")
        task, earlier = OPENING.findall(purpose.strip())[0], self.jobs.get(record.jobid)
        number = earlier.number if earlier else len(self.jobs) + 1
        job = Job(analysis_of(record.log[0]), task, self.directory / record.log[0], number)
        self.jobs[record.jobid] = job
        if not self.is_dry:
            self.running[record.jobid] = job
        self.note(f"{job}{' (trying again)' * bool(earlier)}", count=f"{number}/{self.n_jobs}")

    def fail(self, jobid: int, remark: str | None) -> None:
        """remark: what a cluster says of the job."""
        job = self.running.pop(jobid)
        if self.is_interrupted:
            return
        self.read_log(job)
        text = job_logs.text_of(job.log)
        if job_logs.ERROR.search(text):
            cause = job_logs.cause_of_failure(text)
        elif job.log.parent.is_dir() and shutil.disk_usage(job.log.parent).free < LEAST_FREE_BYTES:
            cause = f"{job.log} cannot be written: the disk is full. Make room and run again."
        else:
            cause = "\n\t".join(filter(None, [job_logs.cause_of_failure(text), remark and remark.strip()]))
        self.failures[jobid] = f'{job.analysis or "The run"} failed at "{job.task}". Its log is {job.log}', cause
        self.note(f"{job} (failed)", ERROR, count=f"{job.number}/{self.n_jobs}")

    def keep_reading(self) -> None:
        while not self.has_ended.wait(SECONDS_BETWEEN_READINGS):
            with self.lock:
                for job in self.running.values():
                    pulses = job_logs.PULSE.findall(self.read_log(job))
                    if pulses and pulses[-1] != job.last_pulse:
                        job.last_pulse = pulses[-1]
                        self.note(f"Step {job.number}: {job.last_pulse}")

    def read_log(self, job: Job) -> str:
        text = job_logs.text_of(job.log)
        for warning in job_logs.WARNING.findall(text):
            self.warn(": ".join(filter(None, [job.analysis, warning])))
        return text

    def conclude(self, *, has_succeeded: bool, refusal: str = "") -> int:
        """Returns the exit status. refusal: the Snakefile's own error."""
        self.has_ended.set()
        with self.lock:
            self.running.clear()
        if has_succeeded:
            self.show_findings()
            return 0
        if self.is_interrupted or (self.jobs and not (self.failures or self.errors or refusal)):
            progress = f" after {self.n_finished} of {self.n_jobs} steps" * bool(self.n_jobs)
            self.say(f"\nStopped{progress}. Run the same command to go on from there.", ERROR, sys.stderr)
            return INTERRUPTED if self.is_interrupted else 1
        for error in self.errors:
            self.say(error, ERROR, sys.stderr)
        for what, cause in self.failures.values():
            self.say(f"\n{what}", stream=sys.stderr)
            self.say(f"Error: {cause}", ERROR, sys.stderr)
        if refusal:
            self.say(refusal, ERROR, sys.stderr)
        return 1

    def show_findings(self) -> None:
        if self.is_up_to_date:
            self.say("Nothing to be done: the results are up to date.", HEADING)
        elif self.jobs and not self.is_dry:
            minutes, seconds = divmod(round(time.monotonic() - self.began), 60)
            warnings = f", with {len(self.warned)} warning{'s' * (len(self.warned) > 1)} above" * bool(self.warned)
            self.say(f"Finished in {f'{minutes} min ' * bool(minutes)}{seconds} s{warnings}.", HEADING)
        if self.has_started and not self.is_dry:
            with chdir(self.directory):
                for line in self.findings().splitlines():
                    is_title = not line.startswith(" ")
                    self.say("\n" * is_title + line, HEADING * is_title, sys.stdout)
