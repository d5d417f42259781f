# Ten-fold cv.glmnet. Arguments: a family, n, p, the response's columns, the mixing values as
# "1,0", and a file of doubles: X and y by column, then a column for each split, 1 for training.
# For each split and mixing value it prints the CPU seconds, then the intercept and coefficients.
arguments <- commandArgs(trailingOnly = TRUE)
suppressMessages(library(glmnet))
family <- arguments[1]
sizes <- as.integer(arguments[2:4])
values <- matrix(readBin(arguments[6], "double", file.size(arguments[6]) / 8), sizes[1])
X <- values[, seq_len(sizes[2])]
y <- values[, sizes[2] + seq_len(sizes[3]), drop = FALSE]
splits <- values[, -seq_len(sizes[2] + sizes[3]), drop = FALSE] == 1
cat(as.character(packageVersion("glmnet")), "\n")
invisible(glmnet(X[1:20, 1:2] + rnorm(40), rnorm(20))) # loads what the first call would
for (split in seq_len(ncol(splits))) {
  rows <- splits[, split]
  response <- if (family == "cox") survival::Surv(y[rows, 1], y[rows, 2]) else y[rows, 1]
  for (mixing in as.numeric(strsplit(arguments[5], ",")[[1]])) {
    set.seed(1)
    took <- system.time(
      fit <- suppressWarnings(cv.glmnet(X[rows, ], response, family = family, alpha = mixing))
    )
    coefficients <- c(if (family == "cox") 0, as.vector(coef(fit, s = "lambda.min")))
    cat(format(c(took[[1]] + took[[2]], coefficients), digits = 12), "\n")
  }
}
