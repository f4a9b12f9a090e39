"""The likelihood of a panel, and the search for its maximum.

A `Specification` says which parameters are free, and an `EstimationSample` holds the data. From the
two, `search` finds a `Solution`: it runs the optimiser on a `Problem` from several starts.

`ewa.py` describes the learning rule's parameters, and `kernel.py` has its arithmetic.
"""
