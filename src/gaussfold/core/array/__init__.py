"""What differs between array libraries: indexing, kernels, factorisations and threads."""
