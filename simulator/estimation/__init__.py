"""Learning parameters from a panel of choices, by maximum likelihood.

Start with `estimate.py`, which reads a panel, maximises its likelihood and returns the `Fit` of
`fit.py`. `summary.py` prints a fit, and `postestimation.py` turns it into a simulation's inputs.

panel/
    From a user's file to arrays.
likelihood/
    The model, its likelihood, and the search for the maximum.
inference/
    Standard errors, intervals and tests.
"""
