"""From a `cv` argument to folds."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from gaussfold.core.array.backend import Host
from gaussfold.core.crossval.k_fold import Fold
from gaussfold.core.moments.categories import count_levels
from gaussfold.core.moments.sample import code_type, rows_by_number
from gaussfold.data.arguments import is_count
from gaussfold.data.dataset import Dataset, one_per_row
from gaussfold.data.labels import as_vector, encode
from gaussfold.fitted.options import Options
from gaussfold.messages import DataError, counted, mention, require
from gaussfold.validation.scores import Procedure

_LABEL_BLIND = ("KFold", "GroupKFold", "LeaveOneGroupOut", "LeaveOneOut", "PredefinedSplit")


@dataclass(frozen=True)
class Plan:
    """The folds for one set of labels."""

    name: str
    folds: list[Fold] | None  # None: leave-one-out
    numbers: Host | None = None  # (n,): each row's fold, or -1; None unless the folds partition

    def tests_each_once(self, codes: Host) -> bool:
        """Whether the folds partition the usable rows."""
        return self.folds is None or (
            self.numbers is not None and bool((self.numbers >= 0)[codes >= 0].all())
        )

    def spelled_out(self, usable: Host) -> list[Fold]:
        if self.folds is not None:
            return self.folds
        return [Fold(row) for row in np.flatnonzero(usable)[:, None]]


def numbered(name: str, numbers: Host) -> Plan:
    members = rows_by_number(numbers, int(numbers.max()) + 1)
    return Plan(name, [Fold(rows) for rows in members if len(rows)], numbers)


def _generator(seed: Any) -> np.random.RandomState:
    return seed if isinstance(seed, np.random.RandomState) else np.random.RandomState(seed)


def deal(sizes: list[int], k: int, random_state: Any) -> Iterator[Host]:
    """Fold numbers for each class in turn, in the order in which the classes first appear.

    These are the folds of scikit-learn's StratifiedKFold(k, shuffle=True) with the same seed.
    """
    if k > sum(sizes):
        loo = mention.option("cv", '"loo"', "loo")
        raise DataError(
            f"{k} folds need as many rows, and there are {sum(sizes)}. Use " + loo + "."
        )
    random, dealt = _generator(random_state), 0
    for size in sizes:
        shares = size // k + ((np.arange(k) - dealt) % k < size % k)
        hand = np.repeat(np.arange(k, dtype=code_type(k + 1)), shares)
        random.shuffle(hand)
        dealt += size
        yield hand


def _stratified(codes: Host, n_classes: int, k: int, random_state: Any) -> Host:
    members = sorted(filter(len, rows_by_number(codes, n_classes)), key=lambda rows: rows[0])
    numbers = np.full(len(codes), -1, code_type(k + 1))
    for rows, hand in zip(members, deal(list(map(len, members)), k, random_state), strict=True):
        numbers[rows] = hand
    return numbers


def fold_of_groups(sizes: Host, cv: Any, random_state: Any) -> tuple[str, Host]:
    """The scheme's name and each group's fold, from the number of rows of each (group, class)."""
    used = np.flatnonzero(sizes.any(axis=1))
    k = len(used) if cv == "loo" else cv
    if len(used) < max(k, 2):
        raise DataError(f"{max(k, 2)} folds need as many groups, and there are only {len(used)}.")
    fold_of = np.full(len(sizes), -1, code_type(k + 1))
    if cv == "loo":
        fold_of[used] = np.arange(k)
        return f"leave-one-group-out ({k:,} groups)", fold_of
    # Each group, largest first, joins the fold that has the least of the group's classes.
    order = _generator(random_state).permutation(used)
    shares = sizes / np.maximum(sizes.sum(axis=0), 1)
    held = np.zeros((k, sizes.shape[1]))
    for group in order[np.argsort(-sizes[order].sum(axis=1), kind="stable")]:
        fold_of[group] = np.argmin(held @ (shares[group] + 1e-9))
        held[fold_of[group]] += shares[group]
    return f"grouped {k}-fold", fold_of


def _sklearn_name(splitter: Any) -> str:
    return type(splitter).__name__ if type(splitter).__module__.startswith("sklearn.") else ""


@dataclass
class Scheme:
    """A way to cross-validate: "loo", a number of folds, a fold number per row, or a splitter."""

    cv: Any
    random_state: Any = 0
    refit_priors: bool = False

    def __post_init__(self) -> None:
        cv = self.cv
        if isinstance(cv, str) or not (hasattr(cv, "split") or np.iterable(cv)):
            valid = cv == "loo" or is_count(cv, least=2)
            require(valid, "cv", '"loo", a number of folds (2 or more) or a splitter', cv)
        elif not hasattr(cv, "split") and not hasattr(cv, "dtype"):
            self.cv = list(cv)  # a generator can be read only once

    @property
    def is_built_in(self) -> bool:
        return isinstance(self.cv, str) or is_count(self.cv)

    def is_leave_one_out(self, data: Dataset) -> bool:
        by_row = isinstance(self.cv, str) or _sklearn_name(self.cv) == "LeaveOneOut"
        return by_row and data.groups is None

    def procedure(self, name: str, options: Options | None = None) -> Procedure:
        estimated = options is None or options.priors is None
        return Procedure(name, True, self.refit_priors and estimated)

    @property
    def ignores_labels(self) -> bool:
        if hasattr(self.cv, "split") and not isinstance(self.cv, str):
            return _sklearn_name(self.cv) in _LABEL_BLIND
        return not is_count(self.cv)

    def plan(self, data: Dataset, codes: Host | None = None) -> Plan:
        """For the usable rows' own classes, or for other `codes`."""
        cv, groups, K = self.cv, data.groups, len(data.classes)
        codes = data.sample.codes if codes is None else codes
        if self.is_leave_one_out(data):
            return Plan("leave-one-out", None)
        if self.is_built_in and groups is not None:
            sizes = count_levels(groups.codes, len(groups.classes), codes, K, None).T
            name, fold_of = fold_of_groups(sizes, cv, self.random_state)
            return numbered(name, fold_of[groups.codes])
        if self.is_built_in:
            return numbered(f"stratified {cv}-fold", _stratified(codes, K, cv, self.random_state))
        if hasattr(cv, "split"):
            given = None if groups is None else groups.values()
            X = np.empty((len(codes), 0)) if data.given is None else data.given
            return _listed(
                type(cv).__name__,
                cv.split(X, data.relabelled(codes).labels.codes, given),
                len(codes),
            )
        if len(cv) and np.isscalar(next(iter(cv))):
            given = as_vector(one_per_row(cv, len(codes), "cv"))
            found = encode(np.where(given < 0, np.nan, given) if given.dtype.kind == "i" else given)
            return numbered(f"predefined {len(found.classes)}-fold", found.codes.astype(np.int32))
        return _listed("predefined", cv, len(codes))


def _listed(name: str, splits: Any, n: int) -> Plan:
    folds, everyone = [], np.arange(n)
    numbers, times = np.full(n, -1, np.int32), np.zeros(n, np.int32)
    for number, pair in enumerate(splits):
        try:
            train, test = (
                everyone[as_vector(rows)] if len(rows) else everyone[:0] for rows in pair
            )
        except (IndexError, TypeError, ValueError):
            raise DataError(
                f"Fold {number} of cv is not a pair of indices into {n:,} rows."
            ) from None
        role = np.zeros(n, np.int8)
        role[test] = 1
        if role[train].any():
            raise DataError(f"Fold {number} of cv trains on rows that it tests. Keep them apart.")
        test = np.flatnonzero(role)
        role[train] = 1
        folds.append(Fold(test, None if len(train) + len(test) == n and role.all() else train))
        numbers[test] = number
        times[test] += 1
    if not times.any():
        raise DataError("cv tests no row. Check the splitter, or whether a generator was used up.")
    partition = times.max() == 1 and all(fold.train is None for fold in folds)
    return Plan(f"{name} ({counted(len(folds), 'fold')})", folds, numbers if partition else None)
