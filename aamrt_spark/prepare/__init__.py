"""From a sample to an encoding: the kinds and roles of columns, and their scaling."""
