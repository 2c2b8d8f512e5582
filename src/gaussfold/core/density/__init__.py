"""From rows to distances, log densities and posteriors."""
