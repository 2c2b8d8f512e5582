"""gaussfold and scikit-learn on the same GPU. It needs PyTorch with CUDA and about 30 GB there.

uv run --with torch python benchmarks/gpu.py [DEVICE [FRACTION_OF_THE_ROWS]]
"""

import os
import sys

os.environ["SCIPY_ARRAY_API"] = "1"  # scikit-learn asks for this before SciPy is imported

import sklearn
import torch
from harness import Section, agree, shape_name, timed
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import gaussfold as gf

DEVICE = sys.argv[1] if len(sys.argv) > 1 else "cuda"
FRACTION = float(sys.argv[2]) if len(sys.argv) > 2 else 1.0


def table(n, p, K):
    torch.manual_seed(0)
    y = torch.randint(K, (int(n * FRACTION),), device=DEVICE)
    X = torch.randn((len(y), p), dtype=torch.float64, device=DEVICE)
    X[:, :K] += torch.eye(K, device=DEVICE)[y]
    return X, y


def finished(work):
    """Kernels run asynchronously, so wait for the last of them."""
    return timed(lambda: (work(), torch.zeros(1, device=DEVICE).item())[0])


if __name__ == "__main__":
    with Section(f"Float64 LDA on {DEVICE}") as section:
        X, y = table(1_000_000, 784, 10)
        ours, model = finished(lambda: gf.LDA(covariance="mle").fit(X, y))
        with sklearn.config_context(array_api_dispatch=True):
            theirs, peer = finished(lambda: LinearDiscriminantAnalysis().fit(X, y))
            agree(model.predict_proba(X[:1000]).cpu(), peer.predict_proba(X[:1000]).cpu())
        section.add(f"fit, {shape_name(*X.shape, 10)}", ours, "scikit-learn", theirs)

        X, y = table(10_000_000, 100, 10)
        ours, found = finished(lambda: gf.cross_validate(gf.LDA(), X, y).proba)
        on_host = X.cpu().numpy(), y.cpu().numpy()
        theirs, expected = timed(lambda: gf.cross_validate(gf.LDA(), *on_host).proba)
        agree(found.cpu(), expected, 1e-9)
        section.add(
            f"fit and leave-one-out, {shape_name(*X.shape, 10)}",
            ours,
            "gaussfold on the CPU",
            theirs,
        )
