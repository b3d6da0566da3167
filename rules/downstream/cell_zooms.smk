CELL_ZOOM_OUT = CIARA_OUT / "zoom" / "{zoom}"


rule zoom_cells:
    """Look at the cells that the zoom asks for: those of a signature, a stored population or some clusters."""
    input:
        **RESULT,
    output:
        tables=CELL_ZOOM_OUT / "work" / "tables" / "names.json",
        populations=CELL_ZOOM_OUT / "populations.tsv",
        files=[CELL_ZOOM_OUT / f"{table}.tsv" for table in ("genes", "cells", "markers")],
    log:
        CELL_ZOOM_OUT / "logs" / "zoom_cells.log",
    conda:
        ENVIRONMENT
    threads: MAX_THREADS
    params:
        reads=ciara.stored_result,
        writes=ciara.zoom_tables,
        region=ciara.region,
        options=ciara.options(CallOptions),
        seed=plan.config.seed,
    shell:
        step(
            "ciara.zoom_cells",
            *inputs(RESULT),
            "wildcards.zoom",
            "params.region",
            "params.options",
            "params.seed",
            "found=output.tables",
            "output.populations",
        )
