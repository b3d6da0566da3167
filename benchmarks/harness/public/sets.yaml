# The public sets. sources.tsv pins their files, and cells.py and events.py convert them.
#   role      developed: scored, and in view when the defaults were chosen. further: scored, and not in view.
#             A set without one serves the studies only.
#   markers   those that are modelled; by default, every channel
#   cofactor  of the asinh transform; without one, the values are transformed already
#   apart     the rare types that a blind search should report
#   zooms     how each rare type is asked for, in gating order
#   patients  the samples that are tested against all others. A clone is planted in some: cells `of` one type, with
#             markers `like` those of another type, or of the brightest events
cells:
  gastrula: {role: developed, study: Tyser et al. 2021; two types from Lubatti et al. 2023}
  jurkat_1kgenes: {role: developed, study: Zheng et al. 2017; mixed by Jindal et al. 2018}
  baron_mouse1: {role: developed, study: Baron et al. 2016}
  pbmc3k: {role: developed, study: 10x Genomics; labels from Seurat's tutorial}
  kang_ifnb: {role: developed, study: Kang et al. 2018; labels from Seurat's tutorial}
  paul15: {role: developed, study: Paul et al. 2015}
  mca_bladder: {role: developed, study: Han et al. 2018}
  grun_intestine: {study: Grün et al. 2016}
events:
  nilsson_rare:
    role: developed
    study: Rundberg Nilsson et al. 2013
    markers: [CD38, CD34, CD123, CD19, CD10, CD110, CD45, CD3, CD45RA, CD11b, CD4, CD49fpur, CD90bio]
    cofactor: 150
    zooms:
      HSC: [CD34+, CD38-, CD90bio+, CD45RA-, CD49fpur+]
  flowsom_68983:
    role: developed
    study: Van Gassen et al. 2015
    markers: [CD8, TCRyd, TCRb, NK1/1, CD4, CD19, CD3]
    cofactor: 150
    compensate: true
    apart: [NK cells]
    zooms:
      NK cells: [CD3-, CD19-, NK1/1+]
      NK T cells: [CD3+, NK1/1+]
  activation_unstained: &activation
    study: Hammill 2020
    # CD8, Va2, CD69, Hoechst twice, CD44, CD4 and CD11c. The files name only their detectors.
    markers: [Alexa Fluor 488-A, PE-A, 7-AAD-A, Alexa Fluor 405-A, Alexa Fluor 430-A, Alexa Fluor 647-A,
      Alexa Fluor 700-A, APC-Cy7-A]
    cofactor: 150
    compensate: true
  activation:
    <<: *activation
    role: developed
    viability: Alexa Fluor 405-A
    zooms:
      CD69+ CD4 T: [Alexa Fluor 405-A-, PE-A+, Alexa Fluor 700-A+, 7-AAD-A+]
      CD69+ CD8 T: [Alexa Fluor 405-A-, PE-A+, Alexa Fluor 488-A+, 7-AAD-A+]
      Dendritic cells: [Alexa Fluor 405-A-, PE-A-, APC-Cy7-A+]
  hipc_dc:
    role: developed
    study: Finak et al. 2016
    markers: [CD56, CD123, CD11c, CD16, Lineage, CD14, HLADR]
    apart: [pDC, CD16+CD56- cells]
    zooms:
      pDC: [Lineage-, CD14-, HLADR+, CD11c-, CD123+]
      mDC: [Lineage-, CD14-, CD16-, CD56-, HLADR+, CD11c+]
      CD14+CD16+ monocytes: [Lineage-, CD14+, CD16+]
      CD16+CD56- cells: [Lineage-, CD14-, CD16+, CD56-]
      CD16-CD56+ NK: [Lineage-, CD14-, CD56+, CD16-]
  bodenmiller_gated:
    role: developed
    study: Bodenmiller et al. 2012
    apart: [dendritic]
    zooms:
      dendritic: [CD3-, CD20-, CD33-, CD123+]
      igm-: [CD20+, IgM-]
  mem_pbmc:
    role: developed
    study: Diggins et al. 2017
    cofactor: 15
    zooms:
      IgM- B: [CD19+, IgM-]
      DC: [CD3-, CD19-, CD14-, HLADR+]
  navios_blood:
    role: developed
    study: Caligola et al. 2024
    markers: [CD57, CD45RA, CD8, CD56, CD4, CD27, CD45, CD3, CD16, CD19]
    cofactor: 1000
    apart: [B cells, NK]
    zooms:
      B cells: [CD45+, CD3-, CD16-, CD4-, CD19+]
      NK: [CD45+, CD3-, CD45RA+, CD16+]
      CD8+ T cells: [CD3+, CD8+]
  levine_32: {role: further, study: Levine et al. 2015}
  hipc_w2: &hipc {role: further, study: "the HIPC consortium's T-cell panel"}
  hipc_iu: *hipc
  hipc_pm: *hipc
  covid_tcell:
    study: probably Neumann et al. 2020; the source does not say
    markers: [FOXP3, IL-17a, IL-2, CD3, GATA3, CD4, CD45RA, Tbet, IFNg, CD8, IL-4, CD19, HLA-DR, 4-IBB, IL-10, CD25,
      PD-1, CD40L, RORgt, CTLA-4, CCR7, TNFa, IL-6, CD14]
    cofactor: 150
    patients:
      W_001: {of: CD4 T, like: {CD3: B cells, PD-1: brightest}}
      W_004: {of: B cells, like: {CD8: CD8 T, CD25: brightest}}
      W_016: {}
      W_025: {of: B cells, like: {CD4: CD4 T, CTLA-4: brightest}}
      ICU_012: {}
      ICU_013: {of: CD8 T, like: {CD19: B cells, FOXP3: brightest}}
  cytof_multicenter:
    study: Nassar et al. 2015; from Li et al. 2017
    cofactor: 5
    patients:
      sample03: {of: B cells, like: {CD8: CD8 T}}
      sample06: {}
      sample11: {of: CD8 T, like: {CD20: B cells, CD3: B cells}}
      sample14: {}
  aml_marrow:
    study: Roswell Park; from Lee et al. 2018
    markers: [CD16_FITC, CD7_PE, CD10_ECD, CD13_PC5_5, CD64_PC7, CD34_APC, CD14_APC_A700, HLA_DR_APC_A750, CD11b_PB,
      CD45_KrO]
