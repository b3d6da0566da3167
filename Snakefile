# rarecells: CIARA and FLARE. config/README.md lists every key.

import gc
import sys
from pathlib import Path

from snakemake.settings.types import DeploymentMethod
from snakemake.utils import min_version

min_version("9.27")
# Snakemake's libraries stay to the end. Searching them for garbage, above all at exit, would show in a short run.
gc.freeze()

ROOT = Path(str(workflow.current_basedir))
# The rules and the package beside them always belong together.
sys.path.insert(0, str(ROOT / "scripts"))

from rarecells.errors import exit_on_fault
from rarecells.options.ciara import CallOptions, EmbeddingOptions, GraphOptions, ScoreOptions
from rarecells.options.counts import CountsOptions
from rarecells.workflow.lookups.ciara import CiaraLookup
from rarecells.workflow.as_module import adopt_hooks, is_module
from rarecells.workflow.commands import expose_package_to_jobs, on_ranks, refuse_unquotable, step
from rarecells.workflow.lookups.downstream import DownstreamLookup
from rarecells.workflow.pace import drop_idle_rate_limit
from rarecells.workflow.plan import DEMO_FOLDER, make_plan
from rarecells.workflow.preemption import requeue_preempted_jobs
from rarecells.workflow.provenance import RunRecord
from rarecells.workflow.resources import Requests
from rarecells.workflow.summary import announcer
from rarecells.workflow.reruns.upkeep import upkeep_of

with exit_on_fault():
    IS_MODULE = is_module(workflow)
    config_files = [] if IS_MODULE else workflow.overwrite_configfiles
    plan = make_plan(config, config_files, ROOT / "config" / "config.yaml", is_module=IS_MODULE)

# A Snakefile that imports this one keeps its own first rule as the target.
HAS_TARGET = workflow.default_target is not None
# Snakemake would take <b> in the name of a folder or an analysis for a variable.
workflow.pathvars.apply = lambda path: path
OUT = plan.config.outdir
ENVIRONMENT = ROOT / "envs" / "rarecells.yaml"
IN_CONDA = DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method
expose_package_to_jobs(in_conda=IN_CONDA)
drop_idle_rate_limit(workflow)
requests = Requests(plan, workflow)
requests.become_defaults()
MAX_THREADS = requests.threads

ciara = CiaraLookup(plan)
downstream = DownstreamLookup(plan.config.ciara)
CIARA_OUT = OUT / "ciara" / "{name}"
CIARA_WORK = CIARA_OUT / "work"
CIARA_PLOTS = CIARA_OUT / "plots"
CIARA_LOGS = CIARA_OUT / "logs"


wildcard_constraints:
    name="[^/]+",
    zoom="[^/]+",


include: "rules/common.smk"
include: "rules/fragments.smk"
include: "rules/qc.smk"
include: "rules/normalise.smk"
include: "rules/knn.smk"
include: "rules/ciara.smk"
include: "rules/downstream/umap.smk"
include: "rules/downstream/cell_zooms.smk"
include: "rules/compare.smk"
include: "rules/downstream/composition.smk"
include: "rules/downstream/trajectories.smk"
include: "rules/downstream/robustness.smk"
include: "rules/demo.smk"
include: "rules/flare.smk"
include: "rules/zoom.smk"
include: "rules/export.smk"
include: "rules/downstream/detection.smk"
include: "rules/report.smk"


TARGETS = [
    *expand(rules.export_anndata.output.result, name=plan.config.ciara),
    *(plot for name in plan.config.ciara for plot in plots_of(name)),
]
TARGETS += [*FLARE_TARGETS, *REPORT_TARGETS]
upkeep, is_first_use = upkeep_of(plan, workflow, TARGETS)
upkeep.watch(workflow.modifier.rules)
downstream.ask_for_states(workflow, OUT)
record = RunRecord(plan, upkeep.jobs)
announce = announcer(plan, workflow)


include: "benchmarks/rules.smk"


rule all:
    default_target: not HAS_TARGET
    input:
        TARGETS,
        figures,


onstart:
    refuse_unquotable(workflow)
    with exit_on_fault():
        flare.check_channels(job for job in workflow.dag.needrun_jobs() if job.rule == rules.train_model.rule)
        upkeep.start()
    requeue_preempted_jobs(workflow)
    record.start(workflow.dag.conda_envs.values() if IN_CONDA else [])


onerror:
    record.finish("failed")
    with exit_on_fault():
        upkeep.finish()


onsuccess:
    with exit_on_fault(), record.finishing():
        upkeep.finish()
    announce()


if IS_MODULE:
    requests.restore_defaults()
    if is_first_use:
        adopt_hooks(workflow, globals())
