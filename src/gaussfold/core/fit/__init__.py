"""From moments to Gaussians, with the repairs that awkward data needs."""
