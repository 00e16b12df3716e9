"""Writing to the local disk, whole or not at all."""
