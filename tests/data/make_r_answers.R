# Writes r_answers.json, so that the tests need no R. Run it from the repository's root:
#   Rscript tests/data/make_r_answers.R
# It needs MASS, e1071 and jsonlite. Only every third row's posteriors are kept.
library(MASS)
library(e1071)

thin <- function(posterior) unname(posterior[seq(1, nrow(posterior), by = 3), ])

answers_for <- function(x, y) {
  out <- list()
  for (name in c("lda", "qda")) for (method in c("moment", "mle")) {
    fit <- get(name)
    model <- fit(x, y, method = method)
    refitted <- t(sapply(seq_len(nrow(x)), function(i) {
      fold <- fit(x[-i, ], y[-i], method = method)
      predict(fold, x[i, ], prior = model$prior)$posterior
    }))
    out[[paste(name, method)]] <- list(
      fit = thin(predict(model, x)$posterior),
      cv = thin(fit(x, y, method = method, CV = TRUE)$posterior),
      refitted = thin(refitted)
    )
  }
  out[["lda rank 1"]] <- list(fit = thin(predict(lda(x, y), x, dimen = 1)$posterior))
  out[["lda scaling"]] <- unname(lda(x, y)$scaling)
  out[["naive bayes"]] <- list(fit = thin(predict(naiveBayes(x, y), x, type = "raw", eps = -1)))
  out
}

table_of <- function(name) read.csv(file.path("examples", paste0(name, ".csv")), stringsAsFactors = TRUE)
iris <- table_of("iris")
wine <- table_of("wine")
plane <- table_of("plane")
penguins <- table_of("penguins")
measured <- penguins[complete.cases(penguins[3:6]), ]
whole <- droplevels(na.omit(penguins[penguins$sex %in% c("male", "female"), ]))

answers <- list(
  iris = answers_for(iris[1:4], iris$Species),
  wine = answers_for(wine[1:13], factor(wine$cultivar)),
  plane = answers_for(plane[1:2], factor(plane$class)),
  penguins = answers_for(measured[3:6], measured$species),
  mixed = thin(predict(naiveBayes(whole[2:7], whole$species, laplace = 1), whole, type = "raw", eps = -1))
)
jsonlite::write_json(answers, "tests/data/r_answers.json", digits = I(13))
