# A mixed model's estimates. Arguments: a CSV file, a formula and a family. It prints lme4's
# version, then a line for each fixed effect, standard deviation and group's effect.
arguments <- commandArgs(trailingOnly = TRUE)
data <- read.csv(arguments[1])
formula <- as.formula(arguments[2])
fit <- if (arguments[3] == "gaussian") lme4::lmer(formula, data) else lme4::glmer(formula, data, arguments[3])
cat(as.character(packageVersion("lme4")), "\n")
show <- function(...) write.table(data.frame(...), sep = ",", row.names = FALSE, col.names = FALSE)
fixed <- coef(summary(fit))
show("fixed", rownames(fixed), "", fixed[, 1], fixed[, 2])
for (name in names(lme4::ranef(fit))) {
  effects <- lme4::ranef(fit)[[name]]
  show("sd", name, "", attr(lme4::VarCorr(fit)[[name]], "stddev"), NA)
  show("group", name, rownames(effects), effects[, 1], NA)
}
