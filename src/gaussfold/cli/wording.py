"""The library's messages name Python's arguments and classes; here they name flags instead."""

import re
from collections.abc import Sequence
from dataclasses import replace

from gaussfold.core.notices import Notice

# tests/cli/test_wording.py fails if a pattern no longer matches a real message.
_IN_FLAGS = {
    r"the missing and categorical options": "--missing and --categorical",
    r"the delimiter or header row option": "--delimiter or --header-row",
    r"the header row option": "--header-row",
    r"the (decimal|encoding|sheet|missing|categorical|text) option": r"--\1",
    r"set split, for example to 'median'": "use --split, as in --split median",
    r"pass it as the groups": "pass it as --groups",
    r"rows out with where": "rows out with --where",
    r"set shrinkage=0": "use --shrinkage 0",
    r"Leave shrinkage and strict at their defaults, set shrinkage": (
        "Leave out --shrinkage and --strict, set --shrinkage"
    ),
    r"Turn strict off": "Leave out --strict",
    r"\bstrict allows": "--strict allows",
    r"NaiveBayes or LDA\(shrinkage=1\)": "--model naive-bayes or diagonal-lda",
    r"Use RDA, or add shrinkage": "Give --pooling",
    r"use LDA, or": "use --model lda, or",
    r"Choose two, or use (.*)\.$": "Name two in the formula, or use --kind pairs or canonical.",
    r"([Uu]se) (pairs|confusion or roc)\.$": r"\1 --kind \2.",
    r'Use "loo"': "Use --cv loo",
    r"Use costs": "Use --costs",
    r"threshold and costs both": "--threshold and --costs both",
    r"as missing \(NaN\)": "as missing (NA)",
    r"^sample_weight is nan": "The weight is missing",
    r"^sample_weight is": "The weight is",
    r"^groups is": "The group is",
    r"^n_components": "--components",
    r"^(priors|costs|threshold|probability) (?=must|has|needs)": r"--\1 ",
}


def in_flags(message: str) -> str:
    for python, flag in _IN_FLAGS.items():
        message = re.sub(python, flag, message)
    return message


def worded(notices: Sequence[Notice]) -> list[Notice]:
    """Each notice once, in the command line's terms."""
    by_message = {in_flags(notice.message): notice for notice in notices}
    return [replace(notice, message=message) for message, notice in by_message.items()]
