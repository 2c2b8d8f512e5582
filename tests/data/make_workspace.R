# Writes workspace.RData. Run it in this folder.
large <- data.frame(
  g = factor(c("1", NA, "2")), n = c(1L, 2L, NA), x = c(NA, 0.5, 1.5), note = c("grün", "a", NA),
  ok = c(TRUE, NA, FALSE), day = as.Date(c("2020-02-29", NA, "2021-01-01"))
)
small <- matrix(c(1.5, 2.5), 1, dimnames = list(NULL, c("a", "b")))
k <- 1
save(small, large, k, file = "workspace.RData")
