"""Let a run end with its last job."""

from collections.abc import Callable
from functools import partial
from typing import Any

DEFAULT_RATE = 100, 1
"""Snakemake's: jobs, and seconds."""


def drop_idle_rate_limit(workflow: Any) -> None:
    """The limit spares a cluster's scheduler. Where no job is submitted, its timer only delays the exit by a second."""

    def execute(run: Callable[..., Any], **settings: Any) -> Any:
        limit = workflow.scheduling_settings.max_jobs_per_timespan
        submits = workflow.is_main_process and not settings["executor_plugin"].common_settings.local_exec
        if limit and (limit.max_jobs, limit.timespan) == DEFAULT_RATE and not submits:
            workflow.scheduling_settings.max_jobs_per_timespan = None
        return run(**settings)

    workflow.execute = partial(execute, workflow.execute)
