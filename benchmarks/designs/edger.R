# Each line in: replicates, paired (0 or 1), genes (0 or 1), totals, counts. Each line out: the QL test's p-values.
suppressMessages(library(edgeR))
for (line in readLines(file("stdin"))) {
  numbers <- scan(text = line, quiet = TRUE)
  n <- numbers[1]
  is_genes <- numbers[3] == 1
  counts <- DGEList(matrix(numbers[-(1:(3 + n))], ncol = n), lib.size = numbers[4:(3 + n)])
  treated <- rep(1:0, each = n / 2)
  subject <- factor(rep(1:(n / 2), 2))
  design <- if (numbers[2]) model.matrix(~ subject + treated) else model.matrix(~treated)
  if (is_genes) counts <- calcNormFactors(counts)
  counts <- estimateDisp(counts, design, trend.method = if (is_genes) "locfit" else "none", min.row.sum = 0)
  cat(glmQLFTest(glmQLFit(counts, design, abundance.trend = is_genes))$table$PValue, "\n")
}
