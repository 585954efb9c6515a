# Code the raw responses as surveypca does, and keep the rows that its missing-data method analyses.
prepare_rows <- function(data) {
  read_column <- function(name) if (name %in% names(data)) data[[name]] else stop("`data` has no column ", name)
  rows <- data.frame(lapply(items, function(item) {
    responses <- read_column(item$column)
    if (!is.numeric(responses)) stop("column ", item$column, " must hold numeric codes")
    responses <- as.numeric(responses)
    codes <- responses
    for (index in seq_along(item$from)) codes[responses %in% item$from[index]] <- item$to[index]
    codes[which(codes < item$bounds[1] | codes > item$bounds[2])] <- NA
    if (length(item$reverse_from)) item$reverse_from - codes else codes
  }))
  answered <- rowMeans(!is.na(rows))
  for (name in names(design)) rows[[name]] <- c(unclass(read_column(design[[name]])))
  rows$case.scale <- replicate_scale
  has_weight <- if (is.null(rows$case.weight)) TRUE else rows$case.weight > 0
  rows[which(answered > 0 & answered >= min_answered & has_weight), ]
}

# Return the weighted moments and n times their design-based covariance (lavaan's NACOV).
estimate_moments <- function(responses, rows, in_group) {
  weights <- rows$case.weight * in_group
  estimate_columns <- function(values) {
    observed_weights <- (!is.na(values)) * weights
    values[is.na(values)] <- 0
    means <- colSums(values * observed_weights) / colSums(observed_weights)
    influence <- sweep(sweep(values, 2, means) * observed_weights, 2, colSums(observed_weights), "/")
    list(means = means, influence = influence)
  }
  first <- estimate_columns(responses)
  centred <- sweep(responses, 2, first$means)
  pairs <- which(lower.tri(diag(ncol(responses)), diag = TRUE), arr.ind = TRUE)
  second <- estimate_columns(centred[, pairs[, 1]] * centred[, pairs[, 2]])
  influence <- unname(cbind(first$influence, second$influence)) / rows$case.weight
  replicates <- rows[startsWith(names(rows), "replicate.")]
  replicates <- replicates[colSums(!is.na(replicates)) > 0]
  previous_options <- options(survey.lonely.psu = "adjust")
  on.exit(options(previous_options))
  survey_design <- if (ncol(replicates)) {
    survey::svrepdesign(data = rows, weights = ~case.weight, repweights = replicates, type = "other",
                        scale = rows$case.scale[1], rscales = 1, mse = TRUE)
  } else {
    survey::svydesign(if (is.null(rows$case.psu)) ~1 else ~case.psu, strata = rows$case.stratum,
                      weights = ~case.weight, data = rows, nest = TRUE)
  }
  covariance <- lavaan::lav_matrix_vech_reverse(second$means)
  dimnames(covariance) <- list(colnames(responses), colnames(responses))
  nacov <- sum(in_group) * matrix(vcov(survey::svytotal(influence, survey_design)), ncol(influence))
  list(mean = first$means, cov = covariance, nobs = sum(in_group), nacov = nacov)
}

# Return the arguments of lavaan::cfa() that carry the data, the design and the estimator.
build_arguments <- function(rows, group) {
  if (is.matrix(rows)) {
    return(list(sample.cov = rows[names(keys), names(keys)] * outer(keys, keys), sample.nobs = respondent_count))
  }
  rows <- rows[rowSums(!is.na(rows[names(keys)])) > 0, ]
  rows[names(keys)] <- Map(`*`, rows[names(keys)], keys)
  if (is.null(rows$case.weight)) rows$case.weight <- 1
  responses <- as.matrix(rows[names(keys)])
  weight <- if (var(rows$case.weight) > 0) "case.weight"
  if (length(ordinal_items) && is.null(group)) {
    return(list(data = rows, ordered = ordinal_items, sampling.weights = weight, missing = "pairwise"))
  }
  if (uses_em && anyNA(responses)) {
    if (is.null(weight)) return(list(data = rows, group = group, missing = "robust.two.stage"))
    saturated <- lavaan::lavCor(rows[c(names(keys), weight, group)], group = group, sampling.weights = weight,
                                missing = "ml", meanstructure = TRUE, output = "fit")
    moments <- lavaan::lavTech(saturated, "implied", add.labels = TRUE)
    return(list(sample.cov = lapply(moments, `[[`, "cov"), sample.mean = lapply(moments, function(m) c(m$mean)),
                sample.nobs = lavaan::lavTech(saturated, "nobs"), sample.cov.rescale = FALSE))
  }
  if (!length(design) && is.null(weight) && !anyNA(responses)) {
    return(list(data = rows, group = group, estimator = "MLM"))
  }
  labels <- if (is.null(group)) rep(1, nrow(rows)) else rows[[group]]
  moments <- lapply(sort(unique(labels)), function(label) estimate_moments(responses, rows, labels %in% label))
  if (is.null(group)) {
    mean_indices <- seq_along(keys)
    return(list(sample.cov = moments[[1]]$cov, NACOV = moments[[1]]$nacov[-mean_indices, -mean_indices],
                sample.nobs = nrow(rows), sample.cov.rescale = FALSE, estimator = "MLM"))
  }
  collect_field <- function(name) lapply(moments, `[[`, name)
  list(sample.cov = collect_field("cov"), sample.mean = collect_field("mean"), NACOV = collect_field("nacov"),
       sample.nobs = unlist(collect_field("nobs")), sample.cov.rescale = FALSE, estimator = "MLM")
}

# Fit one of `models` to coded rows. In one group, each factor's standardised loadings sum to a positive number.
fit_model <- function(rows, model, group = NULL, ...) {
  arguments <- c(list(model = models[[model]], std.lv = TRUE, orthogonal = model == "bifactor", ...),
                 build_arguments(rows, group))
  fit <- do.call("cfa", arguments, envir = asNamespace("lavaan"))
  if (!is.null(group) || !lavaan::lavInspect(fit, "converged")) return(fit)
  is_reflected <- colSums(lavaan::lavInspect(fit, "std")$lambda) < 0
  if (!any(is_reflected)) return(fit)
  start <- lavaan::parTable(fit)
  reflected <- names(which(is_reflected))
  start$est <- start$est * (-1)^((start$lhs %in% reflected) + (start$rhs %in% reflected))
  do.call("cfa", c(arguments, list(start = start)), envir = asNamespace("lavaan"))
}

confirm <- function(data, model = names(models)[1], ...) {
  if (is.null(respondent_count)) return(fit_model(prepare_rows(as.data.frame(data)), model, ...))
  columns <- sapply(items, `[[`, "column")
  signs <- sapply(items, function(item) if (length(item$reverse_from)) -1 else 1)
  covariance <- as.matrix(data)[columns, columns] * outer(signs, signs)
  dimnames(covariance) <- list(names(items), names(items))
  fit_model(covariance, model, ...)
}

reproduce <- function(model = names(models)[1], grouping = NULL, wave = reference_wave, path = rows_path, ...) {
  rows <- read.csv(path)
  group <- if (length(grouping)) groupings[[grouping]]
  if (!identical(group, "case.wave")) rows <- rows[rows$case.wave == wave, ]
  stored_columns <- sapply(items, `[[`, "stored")
  names(rows)[match(stored_columns, names(rows))] <- names(items)
  if (length(group)) rows <- rows[rows[[group]] %in% names(which(table(rows[[group]]) >= min_group_size)), ]
  fit_model(rows, model, group, ...)
}

if (sys.nframe() == 0 && length(rows_path)) {
  for (model in names(models)) print(lavaan::summary(reproduce(model), fit.measures = TRUE, standardized = TRUE))
}
