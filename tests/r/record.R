# Records R's answers for the test suite, which then needs no R.
#
#     Rscript tests/r/record.R [output] [number of random formulas] [seed]
#
# Needs jsonlite, arm, car, sandwich and glmnet.

arguments <- commandArgs(trailingOnly = TRUE)
output <- if (length(arguments) > 0) arguments[1] else "tests/r/answers.json.gz"
random_count <- if (length(arguments) > 1) as.integer(arguments[2]) else 150
set.seed(1)
library(splines)
options(width = 10000, useFancyQuotes = FALSE, warn = -1)
icuSetCollate(locale = "en_US")

make_frame <- function(n) {
  d <- data.frame(
    x = round(rnorm(n, 4, 2), 3), z = round(runif(n, 0.5, 9), 2), k = sample(1:24, n, TRUE),
    far = round(rnorm(n, 52000, 9000)), ok = runif(n) < 0.45,
    g = factor(sample(c("mid", "low", "top"), n, TRUE), c("mid", "low", "none", "top")),
    t = sample(c("b", "A", "\u00e9", "C"), n, TRUE), o = ordered(sample(1:4, n, TRUE), 1:4, labels = c("s", "m", "l", "xl")),
    many = factor(sprintf("m%02d", sample(1:15, n, TRUE))), w = round(runif(n, 0.2, 3), 2),
    ties = pmax(round(rnorm(n, 0.3, 2)), 0)
  )
  d[["lot size"]] <- round(rexp(n) + 0.1, 2)
  d$in.town <- round(rnorm(n), 2)
  d$y <- round(30 + 2 * d$x + d$z + 3 * (d$g == "low") + rnorm(n, 0, 3), 3)
  d$w0 <- ifelse(seq_len(n) %% 5 == 0, 0, d$w)
  d$gap <- ifelse(seq_len(n) %% 7 == 3, NA, d$in.town + round(rnorm(n), 2))
  d$hit <- as.numeric(runif(n) < plogis(d$x - 4 + (d$g == "low")))
  d$answer <- factor(ifelse(d$hit == 1, "yes", "no"))
  d$count <- rpois(n, exp(0.2 * d$x + 0.1 * d$z))
  d$wins <- rbinom(n, d$k, plogis(0.3 * d$x - 1))
  d
}
frames <- list(main = make_frame(150), eight = make_frame(8), three = make_frame(3))
if (length(arguments) > 2) set.seed(as.integer(arguments[3]))

written <- c(
  "y ~ 1", "y ~ 0", "y ~ x + z - 1", "y ~ -1 + g", "y ~ 0 + ok + g", "y ~ x - (z - 1)", "y ~ g:t",
  "y ~ 0 + x:g + t", "y ~ x:g + x:t + x:g:t", "y ~ g/x/z", "y ~ (x + z)/g", "y ~ x %in% (g + ok)",
  "y ~ (x + z + g + ok)^3 - x:z", "y ~ x * z * g - x:z:g", "y ~ x +\n  z", "y ~ x + x:y", "y ~ gap + g",
  "y ~ x + gap - gap", "y ~ many * x", "y ~ 0 + many + z", "y ~ g * many", "y ~ poly(x, 2):many + many",
  "y ~ C(many, sum) + x", "y ~ ordered(many)", "y ~ `lot size` * in.town", "y ~ x + offset(z) + offset(k/2)",
  "y ~ 0 + x + offset(z)", "y + z ~ x", "I(y/1e5) ~ I(far * 1e5)", "I(y * 1e6) ~ far", "ok ~ x", "y ~ (x > 4)",
  "y ~ I(-x^2) + I(2^-z) + I(k %/% 5) + I(-k %% 5)", "y ~ I(!x > 3 | gap > 0)", "y ~ I(x > 3 & gap > 0)",
  "y ~ I(k %in% 1:8) + I(t %in% c('b', \"C\"))", "y ~ I(o > 'm') + I(g != 'top')", "y ~ is.na(gap) + x",
  "y ~ ifelse(is.na(gap), 0, gap)", "y ~ ifelse(x > 1, log(x), NA)", "y ~ ifelse(ok, 'in', 'out') * x",
  "y ~ log(z, 3) + log2(k) + log10(far) + log1p(ties) + exp(in.town)", "y ~ log(base = 2, x = z)",
  "y ~ sin(2 * pi * k/24) + cos(x) + tanh(in.town) + atan(z)", "y ~ round(z, 1) + floor(x) + ceiling(k/5)",
  "y ~ round(far, -4) + sign(in.town) + abs(in.town)", "y ~ pmin(x, z, 5) + pmax(gap, 0, na.rm = TRUE)",
  "y ~ as.numeric(g) + as.integer(z) + as.numeric(ok)", "y ~ as.numeric(factor(g))", "y ~ as.factor(ties)",
  "y ~ factor(round(far/50000) * 1e5)", "y ~ factor(t, levels = c('C', 'b', 'A'))",
  "y ~ factor(ok, labels = c('off', 'on'))", "y ~ factor(o, ordered = FALSE)", "y ~ ordered(k %% 6)",
  "y ~ relevel(g, 'top') + relevel(factor(t), ref = 3)", "y ~ interaction(g, ok)", "y ~ interaction(t, g, sep = '_')",
  "y ~ cut(x, 4)", "y ~ cut(far, 3)", "y ~ cut(far, 3, dig.lab = 6)", "y ~ cut(k, seq(0, 24, by = 6), right = F)",
  "y ~ cut(z, quantile(z), include.lowest = TRUE)", "y ~ cut(x, c(-Inf, 3, Inf), labels = c('lo', 'hi'))",
  "y ~ cut(z, seq(0, 9, length.out = 4), labels = FALSE)", "y ~ cut(x, 3, ordered_result = T)",
  "y ~ C(t, helmert) + C(o, treatment)", "y ~ C(o, contr.poly, 2)", "y ~ C(t, base = 2) + C(o, SAS)",
  "y ~ scale(x) + scale(z, center = FALSE) + scale(k, 10, 2)", "y ~ scale(gap, scale = FALSE)",
  "y ~ poly(far, 5)", "y ~ poly(x, 1)", "y ~ stats::poly(k, deg = 3, raw = T)", "y ~ bs(x)", "y ~ bs(ties, df = 6)",
  "y ~ bs(z, knots = c(3, 6), degree = 2)", "y ~ 0 + bs(z, df = 5, intercept = TRUE)", "y ~ ns(ties, 4)",
  "y ~ ns(x, knots = 4, Boundary.knots = c(2, 6))", "y ~ splines::ns(gap, df = 2)", "y ~ ns(x)",
  "y ~ cbind(x, z) + cbind(k^2, k^3)", "y ~ cbind(a = x, z^2):g", "y ~ I((x - mean(x))/sd(x)) + I(z > median(z))",
  "y ~ I((z - min(z))/(max(z) - min(z))) + I(x/var(x))", "y ~ I(x > quantile(x, 0.8))", "y ~ x + I(2 * x) + z",
  "y ~ I(far > 0) + x", "y ~ I(0 * x) + z", "y ~ poly(x, z, degree = 3)", "y ~ polym(x, z, k, degree = 2, raw = TRUE)",
  "y ~ as.character(k %% 12) + as.logical(ties)", "y ~ as.ordered(k %% 4) + droplevels(g)", "y ~ paste(g, ok)",
  "y ~ paste0(t, ' ', gap > 0)", "y ~ addNA(cut(gap, c(-9, 0, 9))) + I(x/IQR(x))", "y ~ pnorm(x, 4, 2) + qnorm(z/10)",
  "y ~ plogis(x, scale = 2, lower.tail = FALSE) + qlogis(z/10, 1)", "y ~ C(factor(g), contr.treatment(3, base = 2))",
  "y ~ C(o, contr.sum(4)) + C(factor(g), contr.SAS(3))", "y ~ C(factor(g), contr.helmert(3)) + C(o, contr.poly(4))"
)
written <- sub("C\\(t,", "C(factor(t),", written)

atoms <- c(
  "x", "z", "k", "far", "ok", "g", "t", "o", "`lot size`", "in.town", "gap", "log(z)", "I(x^2)", "scale(k)",
  "poly(z, 2)", "ns(x, 2)", "bs(z, df = 4)", "cut(z, 3)", "factor(k %% 2)", "I(x > median(x))", "C(o, sum)"
)
random_side <- function(depth) {
  if (depth == 0 || runif(1) < 0.2) return(sample(atoms, 1))
  operator <- sample(c("+", "-", ":", "*", "/", "%in%", "^"), 1, prob = c(5, 1, 2, 2, 1, 1, 1))
  if (operator == "^") return(sprintf("(%s + %s)^2", random_side(depth - 1), sample(atoms, 1)))
  text <- paste(random_side(depth - 1), operator, random_side(depth - 1))
  if (runif(1) < 0.4) sprintf("(%s)", text) else text
}
random_formula <- function() {
  repeat {
    text <- paste(
      sample(c("y", "log(y)", "y/far", "I(y * far)"), 1), "~", sample(c("", "", "0 +"), 1), random_side(3),
      sample(c("", "", "", "- 1", "+ offset(z)"), 1)
    )
    columns <- tryCatch(model.matrix(lm(as.formula(text), frames$main)), error = function(e) NULL)
    if (!is.null(columns) && ncol(columns) %in% 1:30) return(text)
  }
}

printed <- function(x) I(sub("\\s+$", "", capture.output(x)))
as_table <- function(x) {
  x <- as.data.frame(x)
  list(rows = I(rownames(x)), columns = lapply(x, I))
}
errors <- function(covariance) I(unname(sqrt(diag(covariance))))

toolkit <- function(fit, d) {
  first <- function(values) I(unname(head(values, 8)))
  labels <- attr(terms(fit), "term.labels")
  is_glm <- inherits(fit, "glm")
  factors <- names(fit$xlevels)
  summed <- update(fit, contrasts = if (length(factors)) sapply(factors, function(name) "contr.sum", simplify = FALSE))
  list(
    anova = as_table(anova(fit)), drop1 = as_table(drop1(fit, test = if (is_glm) "Chisq" else "F")),
    type2 = as_table(car::Anova(fit)), type3 = as_table(car::Anova(summed, type = 3, test = if (is_glm) "Wald" else "F")),
    nested = as_table(anova(update(fit, . ~ 1), fit)), vif = I(unname(as.matrix(car::vif(fit))[, 1])),
    influence = lapply(list(hatvalues(fit), rstandard(fit), rstudent(fit), cooks.distance(fit)), first),
    robust = sapply(paste0("HC", 0:3), function(type) errors(sandwich::vcovHC(fit, type)), simplify = FALSE),
    clustered = sapply(paste0("HC", if (is.null(fit$call$weights) && !is_glm) 0:3 else 0:1), function(type) {
      errors(sandwich::vcovCL(fit, d$k, type))
    }, simplify = FALSE),
    robust_f = if (!is_glm) lmtest::waldtest(fit, vcov = sandwich::vcovHC(fit, "HC1"))$F[2],
    confint = unname(suppressMessages(confint(fit, level = 0.9)))
  )
}

record <- function(formula, frame = "main", weights = NULL, family = NULL, link = NULL, more = FALSE) {
  d <- frames[[frame]]
  # R drops the rows that lack a variable even if the formula removes it, and regress does not.
  if (!"gap" %in% all.vars(formula(terms(as.formula(formula), simplify = TRUE)))) d$gap <- 0
  call <- bquote(lm(.(as.formula(formula)), d))
  if (!is.null(family)) {
    call[[1]] <- quote(glm)
    call$family <- do.call(family, as.list(link))
  }
  if (!is.null(weights)) call$weights <- as.name(weights)
  fit <- tryCatch(eval(call), error = function(e) stop(formula, ": ", conditionMessage(e)))
  # A short call keeps the printed text to one line.
  shown <- fit
  shown$call <- quote(f())
  c(
    list(
      formula = formula, frame = frame, weights = weights, family = family, link = link,
      names = I(as.character(names(coef(fit)))), coef = I(unname(coef(fit))), se = errors(vcov(fit)),
      rank = fit$rank, nobs = nobs(fit), aic = AIC(fit), deviance = deviance(fit),
      fitted = I(unname(head(fitted(fit), 5))), residuals = I(unname(head(residuals(fit), 5))),
      summary = printed(summary(shown)), print = printed(shown),
      # Two decimals of a number in the millions are rounding error.
      display = if (fit$rank > 1 && df.residual(fit) > 0 && max(errors(vcov(fit)), na.rm = TRUE) < 1e6) printed(arm::display(shown))
    ),
    if (more) toolkit(fit, d)
  )
}

cases <- c(
  lapply(c(written, replicate(random_count, random_formula())), record),
  lapply(c("y ~ x * g", "y ~ 0 + x + gap", "y ~ many + offset(z)"), record, weights = "w"),
  lapply(c("y ~ x * g", "y ~ 1"), record, weights = "w0"),
  lapply(c("y ~ 1", "y ~ x", "y ~ x + z + k + gap", "y ~ poly(x, 4) + z + k + far + w"), record, frame = "eight"),
  list(record("y ~ x + z", "eight", "w0"), record("y ~ x + z", "three"), record("y ~ x", "three")),
  lapply(c("y ~ x + z + g", "y ~ g * t + x", "y ~ x * g * o", "y ~ poly(x, 2) * t + z"), record, more = TRUE),
  list(
    record("y ~ x * g + z", weights = "w", more = TRUE),
    record("answer ~ x + g", family = "binomial", more = TRUE),
    record("count ~ x * g + z", family = "poisson", more = TRUE),
    record("count ~ x + g", family = "quasipoisson", weights = "w"),
    record("hit ~ x + gap", family = "binomial", link = "probit"),
    record("hit ~ x + I(2 * x) + many", family = "binomial"),
    record("I(hit > 0) ~ 0 + z", family = "binomial", link = "cloglog"),
    record("hit ~ x", family = "binomial", link = "cauchit"),
    record("cbind(wins, k - wins) ~ x + t", family = "binomial"),
    record("cbind(wins, k - wins) ~ x", family = "binomial", weights = "ties"),
    record("I(wins/k) ~ x", family = "binomial", weights = "k"),
    record("I(wins/k) ~ x + g", family = "quasibinomial", weights = "k"),
    record("count ~ x + offset(log(z))", family = "poisson"),
    record("count ~ z", family = "poisson", link = "sqrt"),
    record("y ~ x + g", family = "Gamma", more = TRUE),
    record("y ~ x + g", family = "Gamma", link = "log", weights = "w"),
    record("y ~ x + g", family = "inverse.gaussian", more = TRUE),
    record("y ~ x + g", family = "inverse.gaussian", link = "log", weights = "w"),
    record("hit ~ g + t", family = "binomial", link = "identity"),
    record("y ~ x + o", family = "gaussian", weights = "w"),
    record("y ~ x + z", family = "gaussian", link = "log")
  )
)

stepped <- function(start, scope = NULL, direction = "both", k = 2, family = NULL) {
  d <- frames$main
  fit <- eval(if (is.null(family)) bquote(lm(.(as.formula(start)), d)) else bquote(glm(.(as.formula(start)), .(family), d)))
  found <- if (is.null(scope)) step(fit, direction = direction, k = k, trace = 0) else step(fit, as.formula(scope), direction = direction, k = k, trace = 0)
  list(start = start, scope = scope, direction = direction, k = k, family = family, names = I(names(coef(found))), aic = AIC(found))
}
steps <- list(
  stepped("y ~ x + z + k + far + ok + g + t + o + in.town"),
  stepped("y ~ (x + z + g + ok)^3", direction = "backward", k = log(150)),
  stepped("y ~ 1", "~ (x + z + g + t + in.town)^2", "forward"),
  stepped("y ~ x + g + k + z", "~ .^2", k = 1),
  stepped("y ~ 0 + t + g + x + ok"),
  stepped("y ~ x + I(2 * x) + z + k"),
  stepped("hit ~ x + z + k + g + t", family = "binomial")
)

shrunk <- function(alpha, penalty, weights = NULL, intercept = TRUE) {
  d <- frames$main
  x <- model.matrix(~ x * g + z + far + t, droplevels(d))[, -1]
  w <- if (is.null(weights)) rep(1, nrow(d)) else d[[weights]]
  # glmnet standardises the response, which scales its ridge penalty by the response's deviation.
  deviation <- sqrt(weighted.mean((d$y - weighted.mean(d$y, w))^2, w))
  lambda <- if (alpha == 0) penalty * deviation else penalty
  fit <- glmnet::glmnet(x, d$y, weights = w, alpha = alpha, lambda = lambda, thresh = 1e-20, maxit = 1e7)
  list(kind = if (alpha == 0) "ridge" else "lasso", penalty = penalty, weights = weights, coef = as.vector(coef(fit)))
}
penalised <- list(shrunk(1, 0.3), shrunk(1, 0.02), shrunk(1, 0.1, "w"), shrunk(0, 0.5), shrunk(0, 0.01, "w"))

as_column <- function(values) {
  if (!is.factor(values)) return(list(type = typeof(values), values = I(values)))
  list(type = class(values)[1], levels = I(levels(values)), values = I(as.character(values)))
}
words <- c(
  "a", "A", "b", "B", "e", "\u00e9", "\u00c9", "\u00e8", "f", "a b", "a-b", "a_b", "a.b", "ab", "Ab", "aB", "a1", "a10", "a2",
  "10", "9", "<5", ">5", "(x)", "\u00f8l", "om", "ok", "Stra\u00dfe", "Strasse", "Strat", "\u00e6r", "af", "\u00c5s", "Zoo", " z", ""
)
answers <- list(
  r_version = R.version.string, frames = lapply(frames, function(d) lapply(d, as_column)),
  cases = cases, steps = steps, penalised = penalised, sorted_words = sort(words)
)
file <- gzfile(output, "w")
writeLines(jsonlite::toJSON(answers, auto_unbox = TRUE, digits = 12, na = "null", null = "null"), file, useBytes = TRUE)
close(file)
