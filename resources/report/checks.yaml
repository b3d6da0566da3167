# By method and flag: the name of each artefact check, what to do if it is raised, and what it needs to run.
ciara:
  doublet:
    title: Doublets
    to_run: it needs two or more clusters
    advice: A mixture of two clusters explains its markers. Look for a marker that neither has before you trust it.
  ambient_rna:
    title: Ambient RNA
    to_run: it needs a common cluster
    advice: Free RNA explains its markers. Remove ambient counts, and see whether it stays.
  low_depth:
    title: Low depth
    advice: Its cells have few counts. Platelets and erythrocytes do too, so let its markers decide.
  high_mitochondrial:
    title: Mitochondrial damage
    to_run: it needs mitochondrial genes, under their symbols or Ensembl ids
    advice: Its cells may be damaged. Lower `max_mitochondrial_share`, and see whether it stays.
  cell_cycle:
    title: Cell cycle
    to_run: it needs human or mouse genes, under their symbols or Ensembl ids
    advice: It is probably the dividing cells of a common type.
  stress:
    title: Stress response
    to_run: it needs human or mouse genes, under their symbols or Ensembl ids
    advice: It may be a response to handling. Check it in tissue that was fixed or dissociated cold.
  interferon:
    title: Interferon response
    to_run: it needs human or mouse genes, under their symbols or Ensembl ids
    advice: It is probably the cells of a common type that respond to interferon.
  hypoxia:
    title: Hypoxia
    to_run: it needs human or mouse genes, under their symbols or Ensembl ids
    advice: It is probably the cells of a common type that lacked oxygen, in the tissue or on the way to the bench.
  haemoglobin:
    title: Stray haemoglobin
    to_run: it needs human or mouse genes, under their symbols or Ensembl ids
    advice: Its markers are haemoglobin, but it has too little to be red cells. Remove ambient counts, and see whether it stays.
  failed_qc:
    title: Failed QC
    to_run: leave `qc` on
    advice: Its cells failed QC, and were kept for their markers. Red cells and neutrophils do, so let its markers decide.
  duplicated_cells:
    title: Duplicated cells
    advice: Some of its cells have identical counts. Look for a file that was given twice.
  one_sample:
    title: Support from one sample only
    to_run: give two or more samples, in a sheet or by `batch_column`
    advice: It may be contamination or a batch effect. Look for it in another replicate.
flare:
  margin:
    title: Saturated detector
    to_run: it needs FCS files that state each detector's range
    advice: Many of its events are off the scale. Lower that detector's voltage, or gate them out.
  time-burst:
    title: Burst in time
    to_run: export the files with their Time channel
    advice: Most of its events came in one stretch of the run, as with a clog or a bubble. Gate on time.
  doublet-like:
    title: Doublets
    to_run: export the files with FSC-A and FSC-H, or with DNA and event length
    advice: Its events look like two cells. Add a singlet gate, and see whether it stays.
  debris-like:
    title: Debris
    to_run: export the files with forward scatter or DNA
    advice: Most of its events are smaller than any cell. Gate on forward scatter, and see whether it stays.
  dead-like:
    title: Dead cells
    to_run: name the dye's channel as `viability`
    advice: Most of its events took up the viability dye. Gate them out.
  autofluorescent:
    title: Autofluorescence alone
    advice: No marker is stained in these samples. Check that they are not the unstained tubes.
  one-sample:
    title: Support from one sample only
    to_run: add a second sample
    advice: It may be that donor's own cells, carry-over or a staining fault. Look for it in another tube.
  batch:
    title: Batch effect
    to_run: it needs a `batch` column, with one condition in two batches
    advice: Its share differs between batches although their staining was aligned. Look at how each run was prepared.
  confounded:
    title: Condition confounded with batch
    to_run: give the sheet a `batch` column
    advice: The change may come from the runs and not from the cells. Measure both conditions in one run.
