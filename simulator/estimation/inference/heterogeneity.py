"""Do the subjects of a pooled fit differ? A score test in the manner of Chesher (1984)."""

from typing import NamedTuple

import numpy as np
from scipy import special

from simulator.estimation.inference.covariance import Inference
from simulator.estimation.likelihood.sample import sum_by_group

LEAST_SUBJECTS = 10


class HeterogeneityTest(NamedTuple):
    """A test of whether the subjects of a pooled fit differ, as `Fit.heterogeneity` gives it.

    A subject's score is the slope of its own log-likelihood at the pooled estimates. If subjects
    differ, their scores vary more than chance allows.

    Attributes
    ----------
    statistic : float
        The t statistic, clustered as the fit's standard errors are.
    p_value : float
        One-sided. A small value says that subjects differ, or that the model is otherwise wrong.
    dispersion : float
        The variance of the scores over what like subjects would give: about 1 if they are alike.
    most : str
        The parameter for which that ratio is highest.

    Examples
    --------
    >>> import simulator
    >>> run = simulator.run("two-road-experiment", overrides={"run.replicates": 4})
    >>> fit = simulator.estimate(run.panel, fix={"kappa": 0})
    >>> fit.heterogeneity.p_value > 0.05
    True
    """

    statistic: float
    p_value: float
    dispersion: float
    most: str


def heterogeneity_test(inference: Inference) -> HeterogeneityTest | None:
    """Test a fit of one unit, or give None if it has too few subjects or no parameter to test.

    For like subjects, a score s has E[ss′] = E[I], with I its information, however the subjects
    interact. The statistic is a one-sided t test that s′Ws - tr(WI) has mean 0, with W the inverse
    of the mean information, after regressing on s to allow for estimating the parameters. Its
    standard error is clustered as the fit's are.
    """
    usable = ~(inference.on_bound[0] | inference.flat[0])
    scores = inference.subjects.gradient[:, usable]
    information = inference.subjects.curvature[:, usable][:, :, usable]
    (subjects, size), clusters = scores.shape, int(inference.clustering.counts[0])
    if not size or clusters < 2 or subjects < max(LEAST_SUBJECTS, 2 * size):
        return None
    spread = np.sqrt(np.einsum("nii->i", information) / subjects) + 1e-300
    scores = (scores - scores.mean(axis=0)) / spread
    information = information / spread / spread[:, None]
    weight = np.linalg.pinv(information.mean(axis=0), hermitian=True)
    squares = ((scores @ weight) * scores).sum(axis=1)
    excess = squares - np.einsum("ij,nij->n", weight, information)
    residuals = excess - excess.mean() - scores @ np.linalg.lstsq(scores, excess)[0]
    residuals = sum_by_group(residuals, inference.clustering.membership[0], clusters)
    # Few clusters hold many subjects each, so the regression uses up next to none of them.
    freedom = clusters - 1
    if clusters >= max(LEAST_SUBJECTS, 2 * size):
        freedom -= size
    variance = (residuals @ residuals) * clusters / freedom / subjects**2
    if not variance > 1e-12 * excess.mean() ** 2 / clusters:
        return None
    statistic = excess.mean() / np.sqrt(variance)
    most = np.array(inference.model.names)[usable][scores.var(axis=0).argmax()]
    p_value = special.stdtr(freedom, -statistic)
    return HeterogeneityTest(
        float(statistic), float(p_value), float(squares.mean() / size), str(most)
    )
