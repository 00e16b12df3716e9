"""Clusters with an outcome: the rows that are held out, steering by the others, and counting.

`prepare/withholding` takes the outcome and its leaks out of the features. It is then the encoding's
last target, of weight 0, so every scan counts it and no learner heeds it. `steering` makes a copy
of the sample in which it has a weight, for the usual policy and grower. `recording` moves it to
`Fit.outcome`, from which `model/lift.py` makes the gains table.
"""
