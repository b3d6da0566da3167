from rarecells.options.downstream import CompositionOptions


rule measure_composition:
    """Count each population in each sample, and compare conditions."""
    input:
        **CALLS,
    output:
        table=CIARA_OUT / "composition" / "abundance.tsv",
        contrasts=CIARA_OUT / "composition" / "contrasts.tsv",
        plot=CIARA_PLOTS / "composition.svg",
    log:
        CIARA_LOGS / "measure_composition.log",
    conda:
        ENVIRONMENT
    threads: MAX_THREADS
    params:
        options=downstream.options("composition", CompositionOptions),
    shell:
        step("downstream.measure_composition", *inputs(CALLS), "params.options", *FINDINGS)


rule measure_states:
    """Find the genes that change within each population and cluster."""
    input:
        **CALLS,
    output:
        table=CIARA_OUT / "states.tsv",
        tested=CIARA_OUT / "states_tested.tsv",
        shown=CIARA_OUT / "state_values.tsv",
        plot=CIARA_PLOTS / "states.svg",
    log:
        CIARA_LOGS / "measure_states.log",
    conda:
        ENVIRONMENT
    params:
        options=downstream.options("composition", CompositionOptions),
    shell:
        step("downstream.measure_states", *inputs(CALLS), "params.options", *FINDINGS)
