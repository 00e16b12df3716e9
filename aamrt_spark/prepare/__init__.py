"""From a sample to an encoding: the kinds and roles of columns, and their scaling.

What it decides ends up as plain values in the model: a feature's `placeholders`, which the rules
honour, and a target's `easing` and weight. `split_on` only leaves the other columns unbinned.
"""
