# Writes four of the survival package's data sets to a directory, with coxph's estimates for each.
library(survival)
directory <- commandArgs(TRUE)[1]

run <- function(name, data, formula, times) {
  fit <- coxph(formula, data, ties = "efron", model = TRUE)
  path <- function(part) file.path(directory, paste0(name, part, ".csv"))
  write.csv(data, path(""), row.names = FALSE)
  write.csv(
    data.frame(term = names(coef(fit)), estimate = coef(fit), se = sqrt(diag(vcov(fit))),
               concordance = fit$concordance[["concordance"]]),
    path("-effects"), row.names = FALSE
  )
  curves <- lapply(1:20, function(row) {
    found <- summary(survfit(fit, data[row, ]), times = times, extend = TRUE)
    data.frame(row = row, time = times, survival = found$surv)
  })
  write.csv(do.call(rbind, curves), path("-curves"), row.names = FALSE)
}

monthly <- na.omit(transform(lung, time = ceiling(time / 30), status = status - 1))
run("lung", monthly, Surv(time, status) ~ age + sex + ph.ecog + wt.loss, c(3, 6, 12))
run("veteran", veteran, Surv(time, status) ~ trt + karno + age + strata(celltype), c(20, 50, 100))
by_age <- transform(subset(flchain, futime > 0), stop = age + futime / 365.25, male = 1 * (sex == "M"))
run("flchain", by_age, Surv(age, stop, death) ~ male + kappa + lambda + mgus, c(70, 80, 90))
stanford <- transform(heart, transplant = 1 * (transplant == 1))
run("heart", stanford, Surv(start, stop, event) ~ age + year + surgery + transplant, c(30, 100, 365))
cat(as.character(packageVersion("survival")), "\n")
