from rarecells.options.flare import FitOptions, TableOptions
from rarecells.workflow.lookups.flare import FlareLookup

with exit_on_fault():
    flare = FlareLookup(plan)

FLARE_OUT = OUT / "flare" / "{name}"
FLARE_TARGETS = flare.targets
FLARE_TABLES = (
    "populations",
    "abundance",
    "contrasts",
    "states",
    "states_tested",
    "state_values",
    "levels",
    "medians",
    "samples",
    "tree",
    "cleanup",
    "cleanup_groups",
)


rule train_model:
    """Fit the hierarchical mixture to the training samples, and group its components into populations."""
    output:
        model=FLARE_OUT / "fit.npz",
    log:
        FLARE_OUT / "logs" / "train_model.log",
    conda:
        ENVIRONMENT
    threads: MAX_THREADS
    resources:
        tasks=flare.ranks,
        mpi=requests.mpi,
    params:
        reads=flare.data_files("train"),
        launcher=requests.launcher,
        sheet=flare.sheet,
        samples=flare.listing("role", "has_role", role="train"),
        design=flare.batch_design("train"),
        options=flare.batch_options,
        reading=flare.reading,
        fit=flare.options(FitOptions),
        seed=plan.config.seed,
    shell:
        on_ranks(
            step(
                "flare.train_model",
                "params.sheet",
                "params.reading",
                "params.fit",
                "params.options",
                "params.seed",
                "output.model",
            )
        )


rule calibrate_model:
    """Search each training sample against the others, to learn how unusual a normal donor looks."""
    input:
        fit=rules.train_model.output.model,
    output:
        model=FLARE_OUT / "model.npz",
    log:
        FLARE_OUT / "logs" / "calibrate_model.log",
    conda:
        ENVIRONMENT
    threads: MAX_THREADS
    resources:
        tasks=flare.ranks,
        mpi=requests.mpi,
    params:
        reads=flare.data_files("train"),
        launcher=requests.launcher,
        sheet=flare.sheet,
        reading=flare.reading,
        seed=plan.config.seed,
    shell:
        on_ranks(
            step("flare.calibrate_model", "params.sheet", "input.fit", "params.reading", "params.seed", "output.model")
        )


rule assign_events:
    """Adapt the model to each sample, look for new populations in those not trained on, and label every event."""
    input:
        trained=flare.trained_model,
    output:
        labels=FLARE_OUT / "work" / "model.npz",
    log:
        FLARE_OUT / "logs" / "assign_events.log",
    conda:
        ENVIRONMENT
    threads: MAX_THREADS
    resources:
        tasks=flare.ranks,
        mpi=requests.mpi,
    params:
        reads=joined(flare.data_files(), flare.stored_model),
        writes=flare.label_files,
        launcher=requests.launcher,
        model=flare.model,
        sheet=flare.sheet,
        samples=flare.listing("role", "has_role"),
        design=flare.batch_design(),
        options=flare.batch_options,
        reading=flare.reading,
        seed=plan.config.seed,
    shell:
        on_ranks(
            step(
                "flare.assign_events",
                "params.sheet",
                "params.model",
                "params.reading",
                "params.options",
                "params.seed",
                "output.labels",
            )
        )


rule write_tables:
    """Name and describe the populations, count them in each sample, and compare conditions."""
    input:
        labels=rules.assign_events.output.labels,
    output:
        **{table: FLARE_OUT / f"{table}.tsv" for table in (*FLARE_TABLES, "detections")},
    log:
        FLARE_OUT / "logs" / "write_tables.log",
    conda:
        ENVIRONMENT
    threads: MAX_THREADS
    params:
        reads=joined(flare.sheet_file, flare.names, flare.phenotypes, flare.workspace),
        writes=joined(flare.for_each_sample("events/{}.parquet"), flare.cuts, flare.workspace_table),
        sheet=flare.sheet,
        options=flare.options(TableOptions),
    shell:
        step("flare.write_tables", "params.sheet", "input.labels", "params.options", "output.populations")


rule store_clones:
    """Write the model that also counts the test samples' clones in later samples."""
    input:
        labels=rules.assign_events.output.labels,
        trained=flare.trained_model,
    output:
        follow_up=FLARE_OUT / "follow_up.npz",
    log:
        FLARE_OUT / "logs" / "store_clones.log",
    conda:
        ENVIRONMENT
    params:
        reads=joined(flare.names, flare.stored_model),
        model=flare.model,
        options=flare.options(TableOptions),
    shell:
        step("flare.store_clones", "params.model", "input.labels", "params.options", "output.follow_up")
