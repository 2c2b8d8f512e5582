"""Features, labels, weights and groups, checked once into a `Dataset`."""
