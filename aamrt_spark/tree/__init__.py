"""Growing one tree from histograms. Runs on the driver."""
