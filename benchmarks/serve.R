# Evaluates a line of code at a time for the benchmarks, and answers each with a line of numbers.

timed <- function(work, repeats) {
  invisible(gc())
  start <- Sys.time()
  for (i in seq_len(repeats)) answer <- work()
  c(as.numeric(Sys.time() - start, units = "secs") / repeats, answer)
}

input <- file("stdin", "r")
while (length(line <- readLines(input, 1))) {
  cat(sprintf("%.17g", eval(parse(text = line))), "\n")
  flush(stdout())
}
