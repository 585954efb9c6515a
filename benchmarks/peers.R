# Time one task in R, and write the time and the result to FILE.result.  Rscript peers.R TASK FILE
# Columns q1, q2, … are ordinal, x1, x2, … are continuous, and n1, n2, … are nominal.
arguments <- commandArgs(TRUE); task_name <- arguments[1]
survey <- as.data.frame(data.table::fread(arguments[2], stringsAsFactors = TRUE))
x <- survey[grep("^[qxn][0-9_]", names(survey))]; ordinal_columns <- grep("^q", names(x), value = TRUE)
responses <- data.matrix(x); n <- nrow(x); set.seed(1)

fit_efa <- function(...) suppressMessages(suppressWarnings(EFAtools::efa_fit(responses, ...)))
bootstrap_efa <- function(estimator, correlations, replicates) function() {
  fit <- fit_efa(5, estimator = estimator, rotation = "oblimin", cor_method = correlations, se = "np-boot", b_boot = replicates)
  c(fit$h2, median(fit$SE$rot_loadings))
}
tasks <- list(
  polychoric = list("EFAtools", function() EFAtools:::.polychoric(responses)$R),  # the correlations only, without a factor model
  oblimin = list("EFAtools", function() fit_efa(27, estimator = "ULS", rotation = "oblimin")$rot_loadings),
  minres = list("EFAtools", bootstrap_efa("ULS", "pearson", 1000)),
  ml = list("EFAtools", bootstrap_efa("ML", "pearson", 1000)),
  minres_polychoric = list("EFAtools", bootstrap_efa("ULS", "poly", 100)),
  ml_polychoric = list("EFAtools", bootstrap_efa("ML", "poly", 100)),
  mixed = list("lavaan", function() lavaan::lavCor(x, ordered = ordinal_columns)),
  famd = list("FactoMineR", function() FactoMineR::FAMD(x, graph = FALSE)$eig[1:5, 1]),
  bootstrap = list("stats", function() sd(replicate(1000,
    eigen(cov.wt(responses, tabulate(sample.int(n, replace = TRUE), n) * survey$weight, cor = TRUE)$cor, TRUE)$values[1]))),
  parallel = list("psych", function() {
    invisible(capture.output(parallel_result <- psych::fa.parallel(x, fa = "pc", n.iter = 20, plot = FALSE))); parallel_result$ncomp
  })
)
if (!requireNamespace(tasks[[task_name]][[1]], quietly = TRUE)) quit(status = 3)
result <- NULL
time_task <- function() system.time(result <<- tasks[[task_name]][[2]]())[["elapsed"]]
seconds <- time_task()
if (seconds < 3) seconds <- min(seconds, time_task(), time_task())  # the first call also loads code
writeLines(format(c(seconds, unclass(result)), digits = 12), paste0(arguments[2], ".result"))
