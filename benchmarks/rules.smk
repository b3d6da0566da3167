import os

BENCHMARK_OUT = OUT / "benchmark"
BENCHMARK_LOGS = BENCHMARK_OUT / "logs"
TRIAL = BENCHMARK_OUT / "trials" / "{name}" / "{method}"
TRIAL_FILES = ["reading.json", r"output(-\d+)?.npz"]
WORKFLOW_METHODS = "rarecells(?:-paper|-one-core|-reports|-checks)?"
# Snakemake lowers this to --cores, so nothing runs beside a timed job.
ALL_CORES = os.cpu_count()


include: "common.smk"


rule download_set:
    """Download a public set, check it and convert it. One that cannot be had is left out, with a note."""
    output:
        data=directory(BENCHMARK_OUT / "data" / "{name}"),
    log:
        BENCHMARK_LOGS / "{name}" / "download_set.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        holds=[r".+\.(h5ad|fcs|labels.csv.gz)", "samples.tsv", "dataset.json", "workspace.wsp", "unavailable.txt"],
        mirror=on_demand("mirror"),
        checksums=on_demand("checksums"),
    shell:
        step("benchmark.download_set", "wildcards.name", "params.mirror", "output.data")


rule prepare_set:
    """Simulate a set, or copy a labelled one, and put its labels where no method looks."""
    input:
        files=on_demand("set_files"),
    output:
        data=directory(BENCHMARK_OUT / "sets" / "{name}"),
    log:
        BENCHMARK_LOGS / "{name}" / "prepare_set.log",
    conda:
        ENVIRONMENT
    params:
        holds=["truth.parquet", "analysis.json", "counts.h5ad", "samples.tsv", r"s\d+.fcs", "unavailable.txt"],
        design=on_demand("design"),
        label_column=on_demand("label_column"),
        seed=plan.config.seed,
    shell:
        step("benchmark.prepare_set", "params.design", "params.label_column", "params.seed", "output.data")


rule transform_events:
    """Give the cytometry peers the events that FLARE models."""
    input:
        data=rules.prepare_set.output.data,
    output:
        events=BENCHMARK_OUT / "inputs" / "{name}.npy",
    log:
        BENCHMARK_LOGS / "{name}" / "transform_events.log",
    conda:
        ENVIRONMENT
    shell:
        step("benchmark.transform_events", "input.data", "output.events")


rule add_neighbourhoods:
    """Give both gene scorers the same graph."""
    input:
        data=rules.prepare_set.output.data,
    output:
        counts=BENCHMARK_OUT / "inputs" / "{name}.h5ad",
    log:
        BENCHMARK_LOGS / "{name}" / "add_neighbourhoods.log",
    conda:
        ENVIRONMENT
    shell:
        step("benchmark.add_neighbourhoods", "input.data", "output.counts")


rule install_peer:
    """Install a peer's pinned packages in an environment of its own."""
    input:
        requirements=on_demand("requirements"),
    output:
        environment=directory(BENCHMARK_OUT / "environments" / "{method,[^/]+}"),
    log:
        BENCHMARK_LOGS / "install" / "{method}.log",
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        step("benchmark.install_peer", "input.requirements", "output.environment")


rule try_script:
    """Run and time a method's script. A failure or a timeout is a result, not an error."""
    input:
        data=rules.prepare_set.output.data,
        script=on_demand("script"),
        derived=on_demand("derived_input"),
        environment=on_demand("environment"),
        warm_up=on_demand("warm_up"),
    output:
        trial=directory(TRIAL),
    log:
        BENCHMARK_LOGS / "{name}" / "{method}.log",
    wildcard_constraints:
        method=f"(?!{WORKFLOW_METHODS}$)[^/]+",
    localrule: True
    conda:
        ENVIRONMENT
    threads: ALL_CORES
    params:
        source=on_demand("script_input"),
        seed=plan.config.seed,
        n_seeds=on_demand("n_seeds"),
        repeats=on_demand("repeats"),
        timeout=on_demand("timeout"),
        holds=TRIAL_FILES,
        code=on_demand("script_code"),
    shell:
        step(
            "benchmark.try_script",
            "input.script",
            "input.data",
            "params.source",
            "input.environment",
            "params.seed",
            "params.n_seeds",
            "params.repeats",
            "params.timeout",
            "threads",
            "output.trial",
        )


rule try_workflow:
    """Run and time this workflow itself, as a user starts it."""
    input:
        data=rules.prepare_set.output.data,
        warm_up=on_demand("warm_up"),
    output:
        trial=directory(TRIAL),
    log:
        BENCHMARK_LOGS / "{name}" / "{method}.log",
    wildcard_constraints:
        method=WORKFLOW_METHODS,
    localrule: True
    conda:
        ENVIRONMENT
    threads: ALL_CORES
    params:
        python=sys.executable,
        snakefile=ROOT / "Snakefile",
        kind=on_demand("kind"),
        seed=plan.config.seed,
        n_seeds=on_demand("n_seeds"),
        repeats=on_demand("repeats"),
        timeout=on_demand("timeout"),
        holds=TRIAL_FILES,
        code=on_demand("code"),
    shell:
        step(
            "benchmark.try_workflow",
            "wildcards.method",
            "params.python",
            "params.snakefile",
            "params.kind",
            "input.data",
            "params.seed",
            "params.n_seeds",
            "params.repeats",
            "params.timeout",
            "threads",
            "output.trial",
        )


rule benchmark_accuracy:
    """Score every method on every labelled set."""
    input:
        trials=on_demand("accuracy_trials"),
    output:
        page=BENCHMARK_OUT / "accuracy.md",
        plot=BENCHMARK_OUT / "accuracy.png",
        table=BENCHMARK_OUT / "accuracy.tsv",
        types=BENCHMARK_OUT / "types.tsv",
    log:
        BENCHMARK_LOGS / "accuracy.log",
    conda:
        ENVIRONMENT
    params:
        options=on_demand("options"),
        code=on_demand("code"),
    shell:
        step(
            "benchmark.summarise_accuracy",
            "params.options",
            "output.page",
            "output.plot",
            "output.table",
            "output.types",
        )


rule benchmark_speed:
    """Compare the time and memory of whole runs and of their stages."""
    input:
        trials=on_demand("speed_trials"),
    output:
        page=BENCHMARK_OUT / "speed.md",
        plot=BENCHMARK_OUT / "speed.png",
        table=BENCHMARK_OUT / "speed.tsv",
        stages=BENCHMARK_OUT / "stages.tsv",
    log:
        BENCHMARK_LOGS / "speed.log",
    conda:
        ENVIRONMENT
    params:
        options=on_demand("options"),
        code=on_demand("code"),
    shell:
        step(
            "benchmark.summarise_speed",
            "params.options",
            "output.page",
            "output.plot",
            "output.table",
            "output.stages",
        )


rule benchmark_ratios:
    """The short form of `benchmark_speed`: whole runs beside the fastest peers, and on one core."""
    input:
        trials=on_demand("ratio_trials"),
    output:
        page=BENCHMARK_OUT / "ratios.md",
    log:
        BENCHMARK_LOGS / "ratios.log",
    conda:
        ENVIRONMENT
    params:
        options=on_demand("options"),
        code=on_demand("code"),
    shell:
        step("benchmark.summarise_ratios", "params.options", "output.page")


rule benchmark_calibration:
    """Count CIARA's calls on data with no rare type, and find how few cells it needs."""
    input:
        data=on_demand("calibration_sets"),
    output:
        plot=BENCHMARK_OUT / "calibration.png",
        nulls=BENCHMARK_OUT / "nulls.tsv",
        spike_ins=BENCHMARK_OUT / "spike_ins.tsv",
    log:
        BENCHMARK_LOGS / "calibration.log",
    conda:
        ENVIRONMENT
    threads: MAX_THREADS
    params:
        options=on_demand("options"),
        seed=plan.config.seed,
        code=on_demand("code"),
    shell:
        step("benchmark.calibrate", "params.options", "params.seed", "output.plot", "output.nulls", "output.spike_ins")


rule run_study:
    """Keep what one of the scripts in benchmarks/ prints."""
    input:
        script=on_demand("study_script"),
        data=on_demand("study_sets"),
        flowsom=on_demand("flowsom_for_study"),
    output:
        printed=BENCHMARK_OUT / "{name}.txt",
    log:
        BENCHMARK_LOGS / "{name}.log",
    localrule: True
    conda:
        ENVIRONMENT
    threads: ALL_CORES
    params:
        code=on_demand("code"),
    shell:
        step("benchmark.run_study", "wildcards.name", "input.script", "input.flowsom", "output.printed")


rule benchmark:
    input:
        rules.benchmark_accuracy.output,
        rules.benchmark_speed.output,
        rules.benchmark_calibration.output,
        on_demand("studies"),
