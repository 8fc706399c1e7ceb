# Runs glmnet down given strengths, prints its least seconds, and writes the intercepts and coefficients.
# Arguments: a folder with `rows`, `columns`, `values`, `y` and `lambda`, the shape, the family, and
# the threshold. With the threshold `cv`, it runs cv.glmnet with its defaults and this alpha instead.
suppressMessages(library(glmnet))
words <- commandArgs(trailingOnly = TRUE)
read <- function(name) {
  file <- file.path(words[1], name)
  readBin(file, "double", file.size(file) / 8)
}
shape <- as.integer(words[2:3])
x <- if (file.exists(file.path(words[1], "rows"))) {
  sparseMatrix(read("rows") + 1, read("columns") + 1, x = read("values"), dims = shape)
} else {
  matrix(read("values"), shape[1])
}
y <- read("y")
timed <- function(run) {
  seconds <- system.time(fit <<- run())[["elapsed"]]
  if (seconds < 0.5) min(seconds, replicate(2, system.time(run())[["elapsed"]])) else seconds
}
if (words[5] == "cv") {
  set.seed(0)
  cat(timed(function() cv.glmnet(x, y, family = words[4], alpha = as.numeric(words[6]))))
  found <- coef(fit, s = "lambda.min")
} else {
  cat(timed(function() glmnet(
    x, y, words[4], lambda = read("lambda"), standardize = FALSE,
    thresh = as.numeric(words[5]), maxit = 1e8
  )))
  found <- coef(fit)
}
writeBin(as.vector(as.matrix(found)), file.path(words[1], "found"))
