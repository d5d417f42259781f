# susie_rss's credible sets. Arguments: n, p, then files of doubles, each the LD matrix and then z.
# For each file it prints its CPU seconds, and then each set's variants (from 0) between bars.
arguments <- commandArgs(trailingOnly = TRUE)
n <- as.integer(arguments[1])
p <- as.integer(arguments[2])
cat(as.character(packageVersion("susieR")), "\n")
invisible(suppressMessages(susieR::susie_rss(c(1, 6), diag(2), n = n)))
for (file in arguments[-(1:2)]) {
  stream <- file(file, "rb")
  R <- readBin(stream, "double", p * p)
  dim(R) <- c(p, p)
  z <- readBin(stream, "double", p)
  close(stream)
  took <- system.time(
    fit <- tryCatch(suppressMessages(susieR::susie_rss(z, R, n = n)), error = function(e) NULL)
  )
  sets <- vapply(fit$sets$cs, function(set) paste(set - 1, collapse = " "), "")
  cat("result", !is.null(fit), sum(took[1:2]), "|", paste(sets, collapse = "|"), "\n")
}
