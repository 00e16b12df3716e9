"""The sample that comes to the driver: drawing it, thinning it, and resampling by it."""
