"""The exact shortcut of the plain models: every fold's fit from the moments of all rows."""

from dataclasses import replace
from functools import partial

import numpy as np

from gaussfold.core.array.backend import Array, take_rows
from gaussfold.core.crossval.k_fold import Fold, Training, fold_settings, score_folds
from gaussfold.core.crossval.loo.driver import leave_one_out
from gaussfold.core.fit.repairs import Repairs
from gaussfold.data.dataset import Dataset
from gaussfold.data.memory import refuse_large_model
from gaussfold.data.partitions import Partitions, view_of_parts
from gaussfold.fitted.census import Census
from gaussfold.messages import require
from gaussfold.models.gaussian.batches import Judge
from gaussfold.models.gaussian.estimated import EstimatedGaussians
from gaussfold.models.gaussian.held_out_levels import add_fold_levels, add_left_out_levels
from gaussfold.models.gaussian.options import GaussianOptions
from gaussfold.models.gaussian.relabelling import Relabeller
from gaussfold.models.gaussian.statistics import (
    statistics_of,
    statistics_of_parts,
    whole_statistics,
)
from gaussfold.models.gaussian.streamed import held_out_in_parts
from gaussfold.validation.engine import Refitting, Relabelling, fold_notices
from gaussfold.validation.evaluation import Findings
from gaussfold.validation.metrics import Metric
from gaussfold.validation.rounds import HeldOut, in_rounds
from gaussfold.validation.splits import Scheme


class MomentShortcut(Refitting):
    options: GaussianOptions

    def cross_validate(self, data: Dataset, scheme: Scheme) -> Findings:
        if scheme.is_leave_one_out(data):
            return self._leave_one_out(data, scheme)
        options, data = self.options, data.complete(self.options.strict)
        refuse_large_model(data.sample, options.form)
        plan, wholes = scheme.plan(data), list[EstimatedGaussians]()

        def score(folds: list[Fold], out: Array) -> Repairs:
            training = Training(data.sample, folds, options.form)
            if not wholes:
                wholes.append(EstimatedGaussians(whole_statistics(data, training.total), options))
                wholes[0].validate()
            settings = fold_settings(wholes[0].settings, training.total, scheme.refit_priors)
            repairs = score_folds(training, settings, out)
            add_fold_levels(wholes[0], data, folds, out)
            return repairs

        held = in_rounds(data.sample, plan, score)
        return self.findings(wholes[0], held, data, plan, scheme)

    def _leave_one_out(self, data: Dataset, scheme: Scheme) -> Findings:
        statistics, data = statistics_of(data, self.options.form)
        whole, total = EstimatedGaussians(statistics, self.options), statistics.moments
        whole.validate()
        settings = fold_settings(whole.settings, total, scheme.refit_priors)
        scores, repairs = leave_one_out(data.sample, total, whole.solution, settings)
        add_left_out_levels(whole, data, scores)
        held = HeldOut(scores, (data.sample.codes >= 0).view(np.int8), repairs)
        return self.findings(whole, held, data, scheme.plan(data), scheme)

    def cross_validate_parts(self, parts: Partitions, scheme: Scheme) -> Findings:
        expected = '"loo" or a number of folds when the rows come in parts'
        require(scheme.is_built_in, "cv", expected, scheme.cv)
        options = self.options
        whole = EstimatedGaussians(statistics_of_parts(parts, options), options)
        whole.validate()
        name, sums, repairs, predict = held_out_in_parts(whole, parts, scheme)
        procedure, notices = scheme.procedure(name, options), fold_notices(whole, repairs)
        model, per_row = partial(self.model.holding, whole), partial(view_of_parts, parts, predict)
        return Findings(
            sums, whole.census.classes, procedure, notices, model, options, None, per_row
        )

    def judge(self, data: Dataset, scheme: Scheme, metric: Metric) -> Judge:
        """For many labellings or many tables at once, of numeric features."""
        settings = self.options.settings(Census.of(data), lenient=True)
        costs = self.options.cost_matrix(data.classes)
        return Judge(settings, scheme.refit_priors, metric, costs, data.sample.weights)

    def relabelling(
        self, data: Dataset, scheme: Scheme, metric: Metric, same_folds: bool
    ) -> Relabelling:
        if data.features.categories:
            return super().relabelling(data, scheme, metric, same_folds)
        sample = replace(data.sample, X=take_rows(data.sample.X, slice(0, len(data.sample.codes))))
        plan = scheme.plan(data) if same_folds else partial(scheme.plan, data)
        relabeller = Relabeller(sample, plan, self.judge(data, scheme, metric))
        return Relabelling(relabeller, relabeller.step, thread_safe=True)
