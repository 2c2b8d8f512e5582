"""The public classifiers: each model joined with scikit-learn's estimator protocol.

The models themselves do not import scikit-learn, because loading it takes longer than the command
line needs for a million rows.
"""

from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin

from gaussfold.models import lda as models
from gaussfold.models import rdacv as tuning
from gaussfold.models import stepwise


class LDA(models.LDA, TransformerMixin, ClassifierMixin, BaseEstimator):
    __doc__ = models.LDA.__doc__
    transform = models.LDA.transform  # set_output wraps only the methods of the class itself


class QDA(models.QDA, ClassifierMixin, BaseEstimator):
    __doc__ = models.QDA.__doc__


class NaiveBayes(models.NaiveBayes, ClassifierMixin, BaseEstimator):
    __doc__ = models.NaiveBayes.__doc__


class RDA(models.RDA, ClassifierMixin, BaseEstimator):
    __doc__ = models.RDA.__doc__


class RDACV(tuning.RDACV, ClassifierMixin, BaseEstimator):
    __doc__ = tuning.RDACV.__doc__


class Stepwise(stepwise.Stepwise, ClassifierMixin, BaseEstimator):
    __doc__ = stepwise.Stepwise.__doc__
