# Synthetic. Writes workspace.RData: a data frame behind objects of the kinds that plots and models hold.
library(haven)
bytes <- as.raw(1:4)
helper <- compiler::cmpfun(function(x, f = function(y) y + 1) { for (i in 1:3) x <- f(x); x })
environment(helper) <- .BaseNamespaceEnv
counts <- table(c(1, 1, 2), c("a", "b", "b"))
survey <- data.frame(
  id = as.character(c(100000L, 2L, NA, 4L)),
  party = factor(c("Right", "Left", NA, "Left"), levels = c("Right", "Centre", "Left")),
  note = 1:4, note = 5:8, check.names = FALSE
)
survey$trust <- labelled(c(1, tagged_na("r"), 2, NA), c(Low = 1, High = 2, Refused = tagged_na("r")))
survey$psu <- labelled_spss(c(0, 1, 2, 99), na_values = 0, na_range = c(90, 99))
survey$nested <- list(1, "a", NULL, 1:2)
save(bytes, helper, counts, survey, file = "workspace.RData")
