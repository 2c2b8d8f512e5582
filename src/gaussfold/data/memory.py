"""Refusing work that would not fit in the computer's memory, before it starts."""

import os

from gaussfold.core.moments.sample import Sample
from gaussfold.core.moments.scatter import Form
from gaussfold.messages import DataError, mention

_ALWAYS_FITS = 2**27  # numbers
_WORKING_COPIES = 6  # of the scatter, at the peak of a fit


def refuse_if_too_large(n_numbers: float, what: str, remedy: str) -> None:
    if n_numbers < _ALWAYS_FITS or not hasattr(os, "sysconf"):
        return
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    if 8 * n_numbers > memory:
        raise DataError(
            f"{what} would need about {8e-9 * n_numbers:,.0f} GB, and this computer has "
            f"{1e-9 * memory:,.0f} GB. " + remedy
        )


def refuse_large_model(sample: Sample, form: Form) -> None:
    n, p = sample.X.shape[-2:]
    K = sample.n_classes
    wide = n * p + form.groups(K) * n * n * _WORKING_COPIES
    size = wide if form.is_wide(n, p) else _WORKING_COPIES * form.size(K, p)
    if size >= _ALWAYS_FITS:
        what = f"Fitting this model to {n:,} rows of {p:,} features in {K:,} classes"
        diagonal = mention.option("model", "NaiveBayes or LDA(shrinkage=1)", "diagonal")
        refuse_if_too_large(size, what, "Use fewer features, or " + diagonal + ".")


def refuse_many_results(n: int, K: int) -> None:
    if n * K >= _ALWAYS_FITS:
        refuse_if_too_large(
            n * K, f"Posteriors for {n:,} rows in {K:,} classes", "Work in batches."
        )
