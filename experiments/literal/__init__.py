"""Literal implementations of the competitors, for the tests and the speed benchmark.

Each module has a dict `LITERAL_TESTS` from a method's name to a plug-in function
`(x, y, rng, null_model, sigma, n_resamples, ...)` that returns a mapping with `pvalue` and
`statistic`. They follow the published formulas and share no code with the package.
"""
