# Records the answers of fixest and ivreg that tests/panels/test_against_r.py replays.
# Usage: Rscript tests/r/record_panels.R

suppressMessages({library(fixest); library(ivreg); library(sandwich)})
setFixest_notes(FALSE)
set.seed(1)

n <- 240
d <- data.frame(
  worker = c(sample(45, n - 8, TRUE), 46:53), year = sample(2001:2006, n, TRUE),
  x = rnorm(n), z1 = rnorm(n), z2 = rexp(n), z3 = rnorm(n), w = runif(n, 0.2, 3),
  g = sample(c("a", "b", "c"), n, TRUE), batch = sample(12, n, TRUE)
)
d$firm <- ifelse(runif(n) < 0.3, sample(14, n, TRUE), d$worker %% 14 + 1)
# The last two rows become singletons only once the third from last has gone.
d$worker[n - 0:2] <- c(60, 60, 61)
d$firm[n - 0:2] <- c(1, 20, 20)
d$state <- d$firm %% 5
d$treated <- d$worker %% 2
shock <- rnorm(n)
d$p <- d$z1 + d$z2 / 2 + shock + d$firm / 9
d$q <- d$z3 - d$z2 + rnorm(n) + shock / 2
d$y <- d$x - d$p + d$q / 2 + sin(d$worker) + d$year %% 3 + (shock + rnorm(n)) * (1 + d$treated)
numeric <- vapply(d, is.double, TRUE)
d[numeric] <- round(d[numeric], 4)

formulas <- c(
  "y ~ x + g | worker", "y ~ x | worker + firm", "y ~ x + p | worker + firm + year",
  "y ~ x | state^year + worker", "y ~ x + i(year, treated, ref = 2003) | worker + year",
  "y ~ i(g, x) + i(year) | firm", "y ~ i(year, g, ref = c(2001, 2004)) | firm + year + g",
  "y ~ x | firm + year | p ~ z1 + z2", "y ~ 1 | worker | p + q ~ z1 + z2 + z3"
)
covariances <- list(
  list(vcov = "classical"), list(vcov = "HC1"), list(cluster = "worker"), list(cluster = "state"),
  list(cluster = "batch"), list(cluster = c("firm", "batch"))
)
cases <- list()
for (formula in formulas) for (weighted in c(FALSE, TRUE)) {
  fit <- feols(as.formula(formula), d, weights = if (weighted) d$w else rep(1, n), fixef.tol = 1e-11)
  for (each in covariances) {
    kind <- if (is.null(each$vcov)) reformulate(each$cluster) else c(classical = "iid", HC1 = "hetero")[[each$vcov]]
    table <- suppressWarnings(coeftable(fit, vcov = kind))
    cases[[length(cases) + 1]] <- list(
      formula = formula, options = c(each, if (weighted) list(weights = "w")),
      names = I(sub("^fit_", "", rownames(table))), table = unname(table[, c(1, 2, 4), drop = FALSE])
    )
  }
}

instrumented <- list()
for (pair in list(
  c("y ~ x | p ~ z1", "y ~ x + p | x + z1"),
  c("y ~ x + g | p + q ~ z1 + z2 + z3", "y ~ x + g + p + q | x + g + z1 + z2 + z3"),
  c("y ~ x | p + p:x ~ z1 * x + z2", "y ~ x + p + p:x | z1 * x + z2"),
  c("y ~ 1 | p ~ z1 + g", "y ~ p | z1 + g")
)) for (weighted in c(FALSE, TRUE)) for (kind in c("classical", "HC0", "HC1")) {
  fit <- ivreg(as.formula(pair[2]), data = d, weights = if (weighted) d$w)
  found <- summary(fit, vcov. = if (kind != "classical") function(m) vcovHC(m, type = kind))
  instrumented[[length(instrumented) + 1]] <- list(
    formula = pair[1], options = c(list(vcov = kind), if (weighted) list(weights = "w")),
    names = I(rownames(found$coefficients)), table = unname(found$coefficients[, c(1, 2, 4)]),
    test_names = rownames(found$diagnostics), tests = unname(found$diagnostics),
    figures = c(found$sigma, found$r.squared, found$adj.r.squared, found$waldtest[1]),
    residuals = unname(head(residuals(fit)))
  )
}

answers <- list(data = d, absorbed = cases, instrumented = instrumented)
file <- gzfile("tests/r/panels.json.gz", "w")
writeLines(jsonlite::toJSON(answers, "columns", digits = 12, auto_unbox = TRUE, na = "null"), file)
close(file)
