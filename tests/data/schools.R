# Works out schools.json from the made-up schools.csv, with R's survey package (4.5) and scores written by hand.
# Run in this folder: Rscript schools.R > schools.json
library(survey)
options(survey.lonely.psu = "adjust")
d <- read.csv("schools.csv")
d$die <- (d$y - 1 / 6) / (2 / 3)
d$own <- (d$y - (1 - d$rate)) / (2 * d$rate - 1)
d$by_arm <- ifelse(d$arm == "direct", d$y, d$die)
d$a <- ((d$choice == "a") - 0.15) / 0.55
d$unscrambled <- (d$amount - 0.4 * 4) / 0.6
d$two <- (0.7 * d$y - 0.2 * d$second) / 0.5
d$pulled <- (d$y - 0.8) / -0.6 - 0.5
d$care <- (d$anchor - 0.5) / 0.4
weighted <- svydesign(~1, weights = ~weight, data = d)
complex <- svydesign(~school, strata = ~region, weights = ~weight, data = d)
lonely <- svydesign(~school, strata = ~district, weights = ~weight, data = d)
both <- function(x) c(coef(x)[1], SE(x)[1])
split <- function(values, by) svyby(values, by, complex, svymean, covmat = TRUE)
exact <- binom.test(sum(d$y), nrow(d), conf.level = 0.9)$conf.int
values <- list(
  simple = c(mean(d$die), sd(d$die) / sqrt(nrow(d)), (exact - 1 / 6) / (2 / 3)),
  pearson = chisq.test(d$region, d$y)$p.value,
  weighted = c(both(svymean(~die, weighted)), (confint(svyciprop(~y, weighted, "beta")) - 1 / 6) / (2 / 3)),
  complex = c(both(svymean(~die, complex)), degf(complex)),
  total = both(svytotal(~die, complex)),
  subpopulation = both(svymean(~die, subset(complex, school > 2 & sex == "f"))),
  contrast = both(svycontrast(split(~die, ~sex), c(-1, 1))),
  difference = both(svycontrast(split(~by_arm, ~arm), c(1, -1))),
  lonely = both(svymean(~die, lonely)),
  own_rates = both(svymean(~own, complex)),
  category = both(svymean(~a, complex)),
  scrambled = both(svymean(~unscrambled, complex)),
  two_answers = both(svymean(~two, complex)),
  two_groups = both(svycontrast(split(~y, ~group), c(-1.5, 1.5))) + c(1, 0),
  anchor = both(svyratio(~pulled, ~care, complex)) + c(0.5, 0)
)
lines <- sprintf('  "%s": [%s]', names(values), sapply(values, function(x) toString(sprintf("%.12g", x))))
cat("{\n", paste(lines, collapse = ",\n"), "\n}\n", sep = "")
