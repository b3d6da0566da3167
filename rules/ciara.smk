rule score_genes:
    """Rank genes by how tightly their few expressing cells sit together on the graph."""
    input:
        expression=rules.quality_control.output.expression,
        neighbours=rules.build_knn.output.neighbours,
    output:
        scores=CIARA_WORK / "scores.npz",
    log:
        CIARA_LOGS / "score_genes.log",
    conda:
        ENVIRONMENT
    threads: MAX_THREADS
    params:
        options=ciara.options(ScoreOptions),
    shell:
        step("ciara.score_genes", "input.expression", "input.neighbours", "params.options", "output.scores")


rule call_populations:
    """Call the rare populations, name their markers, and cluster the cells."""
    input:
        expression=rules.quality_control.output.expression,
        embedding=rules.embed_cells.output.embedding,
        neighbours=rules.build_knn.output.neighbours,
        scores=rules.score_genes.output.scores,
    output:
        tables=CIARA_WORK / "tables" / "names.json",
        populations=CIARA_OUT / "populations.tsv",
        files=[CIARA_OUT / f"{table}.tsv" for table in ("genes", "cells", "markers")],
    log:
        CIARA_LOGS / "call_populations.log",
    conda:
        ENVIRONMENT
    threads: MAX_THREADS
    params:
        writes=ciara.route_tables,
        options=ciara.options(CallOptions),
        seed=plan.config.seed,
    shell:
        step(
            "ciara.call_populations",
            "input.expression",
            "input.embedding",
            "input.neighbours",
            "input.scores",
            "params.options",
            "params.seed",
            "output.tables",
            "output.populations",
        )


CALLS = {"tables": rules.call_populations.output.tables, "expression": rules.quality_control.output.expression}
RESULT = CALLS | {"embedding": rules.embed_cells.output.embedding, "neighbours": rules.build_knn.output.neighbours}
