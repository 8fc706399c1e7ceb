# Runs a five-fold cv.glmnet, and prints its seconds and its least mean squared error or log-loss.
# Arguments: a file of doubles (the columns, then the targets), its rows and columns, the family, a seed.
suppressMessages(library(glmnet))
words <- commandArgs(trailingOnly = TRUE)
rows <- as.integer(words[2])
columns <- as.integer(words[3])
table <- matrix(readBin(words[1], "double", rows * (columns + 1)), rows)
x <- table[, 1:columns]
y <- table[, columns + 1]
set.seed(as.integer(words[5]))
seconds <- system.time(fit <- cv.glmnet(x, y, family = words[4], nfolds = 5))[["elapsed"]]
cat(seconds, min(fit$cvm) / if (words[4] == "binomial") 2 else 1)
