saveRDS(data.frame(
  day = as.Date(c("2024-01-01", NA)),
  integer_day = structure(c(19723L, NA), class = c("IDate", "Date")),
  time = as.POSIXct(c("2024-07-01 00:30", NA), tz = "Europe/Paris")
), "dates.rds")
