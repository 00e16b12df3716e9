"""A log of events as a row per entity, made where the log lives, and entities through time."""
