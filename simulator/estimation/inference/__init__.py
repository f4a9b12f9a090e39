"""How far the estimates can be trusted: standard errors, intervals and tests.

`Inference` (covariance.py) works with the optimiser's vector x. `ReportedParameters` (reported.py)
turns that into the parameters that users see.
"""
