# The sets that benchmarks/more_panels.py writes.
benchmark:
  sets:
    levine_32: results/panels/levine_32
    hipc_w2: results/panels/hipc_w2
    hipc_iu: results/panels/hipc_iu
    hipc_pm: results/panels/hipc_pm
