"""CIARA: rare populations and their markers in single-cell sequencing data. docs/ciara.md is the manual."""

__all__ = [
    "Findings",
    "Result",
    "cluster_tree",
    "compare",
    "compare_modalities",
    "count_fragments",
    "hold_out_markers",
    "measure_composition",
    "measure_states",
    "run",
    "subsample_populations",
    "suggest_names",
    "sweep_parameters",
    "trace_lineages",
]


def __getattr__(name: str) -> object:
    """Import on first use, so that a workflow job loads its own stage alone. Editors read `__init__.pyi`."""
    match name:
        case "run":
            from rarecells.ciara.api import run as found
        case "Result":
            from rarecells.ciara.results.result import Result as found
        case "Findings":
            from rarecells.ciara.downstream.findings import Findings as found
        case "count_fragments":
            from rarecells.ciara.downstream.fragments import count_fragments as found
        case "compare":
            from rarecells.ciara.downstream.matching import compare as found
        case "suggest_names":
            from rarecells.ciara.downstream.matching import suggest_names as found
        case "compare_modalities":
            from rarecells.ciara.downstream.multiomics import compare_modalities as found
        case "measure_composition":
            from rarecells.ciara.downstream.abundance import measure_composition as found
        case "measure_states":
            from rarecells.ciara.downstream.states import measure_states as found
        case "trace_lineages":
            from rarecells.ciara.downstream.trajectories import trace_lineages as found
        case "sweep_parameters":
            from rarecells.ciara.downstream.robustness import sweep_parameters as found
        case "hold_out_markers":
            from rarecells.ciara.downstream.robustness import hold_out_markers as found
        case "subsample_populations":
            from rarecells.ciara.downstream.robustness import subsample_populations as found
        case "cluster_tree":
            from rarecells.ciara.downstream.resolutions import cluster_tree as found
        case _:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return found


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
