# Writes expected.csv: what R gives for synthetic.csv. The tests read the result and never need R.
# In this folder:  Rscript expected.R
suppressMessages({library(psych); library(survey); library(lavaan); library(GPArotation)})
d <- read.csv("synthetic.csv"); items <- paste0("q", 1:8); x <- as.matrix(d[items]); found <- list()
keep <- function(name, values) found[[name]] <<- data.frame(name, value = signif(c(t(unclass(values))), 10))
positive <- function(m) sweep(m, 2, sign(colSums(m)), "*")

weighted <- cov.wt(x, d$w, cor = TRUE)
keep("correlation", weighted$cor); keep("covariance", weighted$cov); keep("spearman", cor(x, method = "spearman"))
keep("polychoric", lavCor(d[items], ordered = items))
keep("weighted_polychoric", lavCor(d[c(items, "w")], ordered = items, sampling.weights = "w")[items, items])
gappy <- x; gappy[(row(x) + 2 * col(x)) %% 7 == 0] <- NA
keep("pairwise", cor(gappy, use = "pairwise"))
keep("pairwise_polychoric", lavCor(as.data.frame(gappy), ordered = items, missing = "pairwise"))

r <- cor(x); e <- eigen(r); a <- positive(e$vectors[, 1:3]) %*% diag(sqrt(e$values[1:3]))
arranged <- function(l) { l <- positive(unclass(l)); l[, order(-colSums(l^2))] }
keep("varimax", arranged(varimax(a, eps = 1e-14)$loadings))
keep("promax", arranged(promax(unclass(varimax(a, eps = 1e-14)$loadings))$loadings))
oblique <- oblimin(a, normalize = TRUE, eps = 1e-8, maxit = 1e5)
keep("oblimin", arranged(oblique$loadings)); keep("oblimin_phi", sort(abs(oblique$Phi[lower.tri(oblique$Phi)])))
keep("principal", principal(x, 2, rotate = "none")$loadings)
keep("kmo", c(KMO(r)$MSA, KMO(r)$MSAi)); keep("bartlett", cortest.bartlett(r, nrow(x))$chisq)
keep("alpha", psych::alpha(x)$total$raw_alpha)
keep("map", which.min(suppressWarnings(vss(r, 4, n.obs = nrow(x), fm = "pc", plot = FALSE))$map))
keep("mahalanobis", mahalanobis(x, colMeans(x), cov(x))[1:20])
curve <- lm(q2 ~ factor(q1), d); line <- lm(q2 ~ q1, d)
keep("linearity", c(summary(curve)$r.squared - summary(line)$r.squared, anova(line, curve)$`Pr(>F)`[2]))

e <- eigen(weighted$cor)
d[c("PC1", "PC2")] <- scale(x, weighted$center, sqrt(diag(weighted$cov))) %*% positive(e$vectors[, 1:2]) %*% diag(e$values[1:2]^-0.5)
keep("scores", as.matrix(d[1:10, c("PC1", "PC2")]))
design <- svydesign(~psu, strata = ~stratum, weights = ~w, data = d, nest = TRUE)
keep("group_means", as.matrix(svyby(~PC2, ~group, design, svymean)[-1]))
keep("eta_squared", summary(lm(PC2 ~ group, d, weights = w))$r.squared)
keep("linear", coef(summary(svyglm(y ~ PC1 + PC2 + age + group, design)))[, 1:2])
keep("logistic", coef(summary(svyglm(voted ~ PC1 + PC2 + age + group, design, family = quasibinomial)))[, 1:2])
leading <- function(w, data) eigen(cov.wt(x, w, cor = TRUE)$cor)$values[1]
keep("eigenvalue_se", SE(withReplicates(as.svrepdesign(design, type = "JKn"), leading)))
options(survey.lonely.psu = "adjust")
d$stratum[d$stratum < 10] <- 100 + d$psu[d$stratum < 10]
keep("lonely_se", SE(svymean(~PC1, svydesign(~psu, strata = ~stratum, weights = ~w, data = d, nest = TRUE))))

# Common factors. Converged principal axes are minres.
axes <- function(r, k) unclass(fa(r, k, fm = "pa", rotate = "none", max.iter = 1e5, min.err = 1e-13)$loadings)
ml <- factanal(x, 2, rotation = "none", control = list(opt = list(factr = 10)))
keep("ml", arranged(ml$loadings)); keep("minres", arranged(axes(r, 2)))
keep("weighted_minres", arranged(axes(weighted$cor, 2)))
pattern <- oblimin(axes(r, 2), normalize = TRUE, eps = 1e-8, maxit = 1e5)
keep("minres_oblimin", arranged(pattern$loadings))
turn <- qr.solve(unclass(pattern$loadings), arranged(pattern$loadings)); phi <- t(turn) %*% pattern$Phi %*% turn
keep("minres_structure", arranged(pattern$loadings) %*% phi)
keep("minres_scores", scale(scale(x) %*% factor.scores(x, arranged(pattern$loadings), phi, method = "Thurstone")$weights)[1:10, ])
single <- fa(r, 1, fm = "ml", n.obs = nrow(x)); confirmed <- cfa(paste("f =~", paste(items, collapse = "+")), d)
keep("one_factor_fit", c(factanal(x, 1)$STATISTIC, single$dof, single$TLI, fitMeasures(confirmed, "srmr")))
keep("scaled_chi2", fitMeasures(cfa(paste("f =~", paste(items, collapse = "+")), d, estimator = "MLM"), "chisq.scaled"))
keep("reduced", eigen(r - diag(1 - smc(r)))$values)

subscale <- x[, c(1, 3, 7, 8)]; reliable <- psych::alpha(subscale); l <- c(axes(cor(subscale), 1)); s <- apply(subscale, 2, sd)
keep("reliability", c(reliable$total$raw_alpha, sum(l * s)^2 / (sum(l * s)^2 + sum((1 - l^2) * s^2))))
keep("item_analysis", cbind(reliable$item.stats$r.drop, reliable$alpha.drop$raw_alpha))

mixed <- c("q1", "y", "q2", "age", "voted")
keep("mixed", lavCor(d[c(mixed, "w")], ordered = c("q1", "q2", "voted"), sampling.weights = "w")[mixed, mixed])
famd <- FactoMineR::FAMD(data.frame(group = factor(d$group), q1 = factor(d$q1), d[c("q2", "y", "age")]), row.w = d$w, graph = FALSE)
keep("famd", famd$eig[1:5, 1])
keep("famd_contributions", c(famd$quali.var$contrib[, 1], famd$quanti.var$contrib[, 1]) / 100)
keep("famd_cos2", famd$quanti.var$cos2[, 1])

# Postestimation. Repeating each row ceiling(w) times stands for its weight, which lda and kmeans do not take.
set.seed(1); times <- ceiling(d$w); rows <- rep(seq_along(times), times); moments <- cov.wt(x, times, cor = TRUE); e <- eigen(moments$cor)
scores <- scale(x, moments$center, sqrt(diag(moments$cov))) %*% positive(e$vectors[, 1:2]) %*% diag(e$values[1:2]^-0.5)
fold <- d$psu %% 10; truth <- factor(d$group); predicted <- truth
for (held_out in 0:9) {
  training <- rows[fold[rows] != held_out]
  predicted[fold == held_out] <- predict(MASS::lda(scores[training, ], truth[training]), scores[fold == held_out, ])$class
}
counts <- table(truth[rows], predicted[rows]); keep("confusion", prop.table(counts, 1))
keep("discriminant", c(sum(diag(counts)) / sum(counts), max(rowSums(counts)) / sum(counts), mean(diag(prop.table(counts, 1)))))
clusters <- kmeans(scores[rows, ], 3, nstart = 200, iter.max = 100); by_size <- order(-clusters$size)
keep("segment_centres", clusters$centers[by_size, ]); keep("segment_shares", clusters$size[by_size] / length(rows))
vectors <- eigen(cor(x))$vectors[, 1:2]; probabilities <- c(0.005, 0.25, 0.3, 0.7, 0.75, 0.995)
congruence <- function(n) abs(colSums(eigen(cor(x[sample(nrow(x), n, TRUE), ]))$vectors[, 1:2] * vectors))
keep("stability", do.call(rbind, lapply(c(50, 250), function(n) t(apply(replicate(2000, congruence(n)), 1, quantile, probabilities)))))
angles <- function(n) {
  xy <- matrix(runif(2 * n, -1, 1), n); points <- cbind(xy, xy %*% c(2, 3) + rnorm(n))
  normals <- cbind(prcomp(points)$rotation[, 3], prcomp(points, scale. = TRUE)$rotation[, 3] / apply(points, 2, sd))
  acos(abs(c(2, 3, -1) %*% normals) / sqrt(14 * colSums(normals^2)))[1, ] * 180 / pi
}
keep("plane_recovery", t(apply(replicate(2000, angles(30)), 1, quantile, c(0.1, 0.35, 0.4, 0.6, 0.65, 0.9))))
write.csv(do.call(rbind, found), "expected.csv", row.names = FALSE)

# Small files in formats that Python cannot write this way
answers <- data.frame(a = factor(c("Low", "High", "Mid", NA), c("Low", "Mid", "High"), ordered = TRUE), b = c(1, 2, 3, NA))
answers$c <- haven::labelled_spss(c(1, 2, 9, 3), c(Low = 1, High = 3, Refused = 9), na_values = 9, label = "Wording of c")
saveRDS(tibble::as_tibble(answers), "synthetic.rds"); other <- 1:3; save(other, answers, file = "synthetic.rda")
suppressWarnings(haven::write_sas(data.frame(a = c(1, 3, 2, NA), b = c(1, 2, 3, NA), c = c(1, 2, NA, 3)), "synthetic.sas7bdat"))
d <- data.frame(a = c(1, 3, 2)); d$scaled <- scale(d$a); d$pair <- cbind(x = 1:3, y = 4:6); saveRDS(d, "matrices.rds")
