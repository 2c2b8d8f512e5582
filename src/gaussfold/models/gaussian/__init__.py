"""What all models of one Gaussian to a class have in common."""
