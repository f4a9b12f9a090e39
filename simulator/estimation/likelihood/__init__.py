"""The likelihood of a panel, and the search for its maximum.

A `Specification` says which parameters are free, and an `EstimationSample` holds the data. From the
two, `search` finds a `Solution`: it runs the optimiser on a `Problem` from several starts.

`any_rule.py` gives the likelihood of any learning rule, and `ewa.py` a quicker one for EWA.
"""
