# The labelled public data of docs/benchmarks.md, in a folder beside the checkout.
benchmark:
  sets:
    gastrula: ../shared/data/rna/gastrula.h5ad
    jurkat_1kgenes: ../shared/data/rna/jurkat_1kgenes.h5ad
    baron_mouse1: ../shared/data/rna/baron_mouse1.h5ad
    pbmc3k: ../shared/data/rna/pbmc3k.h5ad
    kang_ifnb: ../shared/data/rna/kang_ifnb.h5ad
    paul15: ../shared/data/rna/paul15.h5ad
    mca_bladder: ../shared/data/rna/mca_bladder.h5ad
    nilsson_rare: ../shared/data/cytometry/nilsson_rare
    flowsom_68983: ../shared/data/cytometry/flowsom_68983
    activation: ../shared/data/cytometry/activation
  scoring_sets: [gastrula]
  null_set: pbmc3k
  n_draws: 10
  spike_ins:
    monocytes: {set: pbmc3k, rare: [CD14+ Mono], common: &t_cells [Naive CD4 T, Memory CD4 T, CD8 T]}
    dendritic: {set: pbmc3k, rare: [DC], common: *t_cells}
    B: {set: pbmc3k, rare: [B], common: *t_cells}
    NK: {set: pbmc3k, rare: [NK], common: *t_cells}
    CD16_monocytes: {set: kang_ifnb, rare: [CD16 Mono], common: [CD14 Mono, CD4 Naive T]}
