# Calibration and the timing of gene scores on real cells, as docs/calls.md reports them.
benchmark:
  scoring_sets: [gastrula]
  null_set: pbmc3k
  n_draws: 10
  spike_ins:
    monocytes: {set: pbmc3k, rare: [CD14+ Mono], common: &t_cells [Naive CD4 T, Memory CD4 T, CD8 T]}
    dendritic: {set: pbmc3k, rare: [DC], common: *t_cells}
    B: {set: pbmc3k, rare: [B], common: *t_cells}
    NK: {set: pbmc3k, rare: [NK], common: *t_cells}
    CD16_monocytes: {set: kang_ifnb, rare: [CD16 Mono], common: [CD14 Mono, CD4 Naive T]}
