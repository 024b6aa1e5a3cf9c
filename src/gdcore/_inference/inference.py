"""Standard errors and intervals, as short functions of a finished fit."""

import math
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from gdcore._base.arrays import Floats
from gdcore._base.tuning import MOST_VALUES_HELD
from gdcore._base.workers import Workers
from gdcore._fits.fit import Fit
from gdcore._inference.basis import Basis
from gdcore._inference.covariance import Covariance, Errors
from gdcore._inference.estimates import Estimates, special
from gdcore._inference.terms import Terms, terms_of
from gdcore._kernels.gram import ROUNDING, norm
from gdcore._solve.data import Data
from gdcore._solve.quadratic import Quadratic
from gdcore._solve.route import Route
from gdcore._solve.run import LOSS_ROUNDING
from gdcore._solve.verdict import columns_along
from gdcore._tables.linear import Linear
from gdcore._tables.table import Table, runs_of

# If rounding may change a standard error by the first part, the rows are measured again. It is
# refused past the second part from moments, and past the third from rows.
WANTED_ACCURACY, MOMENTS_ACCURACY, ROWS_ACCURACY = 1e-8, 1e-6, 1e-3
# A smaller loss may have lost digits to underflow.
SMALLEST_LOSS = 1e-290
USE_REGRESS = "Use `regress` on rows in memory"

_MADE: "WeakKeyDictionary[Fit, Inference]" = WeakKeyDictionary()


def inference_of(fit: Fit) -> "Inference":
    """Return an estimator's inference. It costs D³, so it is kept for as long as the fit is."""
    if fit in _MADE:
        return _MADE[fit]
    settings, moments = fit.settings, fit.moments
    if settings.l1_penalty or settings.l2_penalty or settings.positive:
        cause = "a constraint" if settings.positive else "a penalty"
        raise _refusal(f"{cause} biases the coefficients. Fit without it")
    if moments is None:
        raise ValueError(
            f"This model has no standard errors: {fit.why_no_moments}. Or use `regress`."
        )
    if moments.schema.scaled == "part":
        raise _refusal(
            "the moments were scaled and then added. Such weights forget rows, and do not say "
            "how precise they are, so the intervals would be too narrow. Add the parts unscaled"
        )
    # A pickled model's own schema lacks the levels' order.
    data = Data(moments.bare, moments.schema)
    return _MADE.setdefault(fit, Inference(fit, data, Workers(1)))


class Inference:
    """Made only for a fit whose errors can be given. `n_effects` were absorbed from its data."""

    def __init__(self, fit: Fit, data: Data, workers: Workers, n_effects: int = 0) -> None:
        self.model, self.moments, self._schema = fit.model, data.moments, data.schema
        self.has_bias, self._is_absorbed = fit.settings.fit_intercept, n_effects > 0
        route = Route(Data(data.measured, data.schema), workers)
        self._problems = [
            Quadratic.of(route, fit.settings, k) for k in range(data.schema.n_targets)
        ]
        self.basis = Basis(self._problems[0])
        if data.has_rows and self._unresolved(WANTED_ACCURACY) is not None:
            self.basis = Basis(self._problems[0], data.rows)
        self.rank = self.basis.rank + (n_effects or self.has_bias)
        self.df = data.moments.n_rows - self.rank
        if self.df <= 0:
            raise _refusal(
                f"no degrees of freedom are left: {data.moments.n_rows} rows have weight, and the "
                f"rank is {self.rank}"
            )
        direction = self._unresolved(ROWS_ACCURACY if data.has_rows else MOMENTS_ACCURACY)
        if direction is not None:
            cure = "Centre" if data.has_rows else f"{USE_REGRESS}, centre"
            raise _refusal(
                f"columns {columns_along(direction, self._schema)} are so nearly collinear that "
                f"{'doubles' if data.has_rows else 'their moments'} cannot resolve the answer. "
                f"{cure} them before taking powers, or drop redundant ones"
            )
        for problem in self._problems:
            self._check_optimum(problem, fit.saw_rows)

    @cached_property
    def coordinates(self) -> Linear:
        """Functions that are orthonormal on the rows: any constant, and then each direction."""
        coef = self.basis.vectors[: self.basis.rank]
        coef = np.vstack([np.zeros((int(self.has_bias), coef.shape[1])), coef])
        return self.model.linear._replace(
            coef=coef, bias=1.0 * (np.arange(len(coef)) < self.has_bias)
        )

    def unit_std(self, target: int) -> float:
        """The classical standard error of the mean residual: the noise's deviation over √N."""
        return math.sqrt(self.model.targets[target].loss / self.df)

    def estimates(
        self,
        target: int,
        level: float,
        errors: Errors | None = None,
        total_std: float | None = None,
    ) -> Estimates:
        """By default the errors are classical, and R² is against the std of this fit's own y."""
        problem, terms, errors = (
            self._problems[target],
            self.terms,
            errors or Errors("Classical errors", self.df),
        )
        covariance = Covariance(terms, terms.estimates[target], self.unit_std(target), errors)
        estimate = np.where(terms.is_estimable, covariance.estimates, np.nan)
        std_error = covariance.std_errors()
        half = _quantile(level, errors.df) * std_error
        has_constant = self.basis.has_constant  # R² is then centred
        own_std = (problem.target_std if has_constant else problem.size) * problem.unit
        root_loss, n_rows = np.sqrt(self.model.targets[target].loss), self.moments.n_rows
        notes = [f"Base levels: {', '.join(terms.bases)}"] * bool(terms.bases)
        with np.errstate(all="ignore"):  # a perfect fit has infinite t and F
            t_value, left = estimate / std_error, np.square(root_loss / own_std)
            unexplained = left if total_std is None else np.square(root_loss / total_std)
            try:
                f_value, n_slopes = self._joint_f(problem, errors, left)
            except ValueError as reason:
                f_value, n_slopes, notes = math.nan, 0, [f"No F: {reason}", *notes]
        return Estimates(
            terms=terms.names,
            estimate=estimate,
            std_error=std_error,
            t_value=t_value,
            p_value=2 * special().stdtr(errors.df, -np.abs(t_value)),
            lower=estimate - half,
            upper=estimate + half,
            level=level,
            r_squared=float(1 - unexplained),
            adjusted_r_squared=float(1 - unexplained * (n_rows - has_constant) / self.df),
            f_value=f_value,
            f_p_value=float(special().fdtrc(n_slopes, errors.df, f_value)),
            residual_std=covariance.std * math.sqrt(self.moments.weight),
            df_residual=self.df,
            rank=self.rank,
            target=(self._schema.target_names or [self._schema.lone_target] * (target + 1))[target],
            n_samples=n_rows,
            within_r_squared=None if total_std is None else float(1 - left),
            _covariance=covariance,
            notes=tuple(notes),
        )

    def intervals(
        self, table: Table, level: float, weights: Floats | float | None, workers: Workers
    ) -> Floats:
        """Return bounds for new rows of these weights, or with None of the mean weight.

        An infinite weight has no noise of its own, so its bounds are those of the line.
        """
        centres = table.predict(self.model.predictor_for(table.schema), workers)
        with np.errstate(divide="ignore", over="ignore"):
            noise = self.moments.n_rows if weights is None else self.moments.weight / weights
        roots = np.sqrt(self._variances_at(table, workers) + noise)[:, np.newaxis]
        stds = np.array(list(map(self.unit_std, range(len(self._problems)))))
        # What is not estimable stays infinite, even for a perfect fit.
        halves = np.where(np.isinf(roots), np.inf, np.nan_to_num(roots, posinf=0) * stds)
        halves = _quantile(level, self.df) * halves.reshape(centres.shape)
        return np.stack([centres - halves, centres + halves], axis=-1)

    @cached_property
    def terms(self) -> Terms:
        has_rows = (self.moments.feature_marginals()[0] > 0) | self._is_absorbed
        return terms_of(
            self.model, self._schema, self.basis, has_rows, self.has_bias, self._is_absorbed
        )

    def _joint_f(self, problem: Quadratic, errors: Errors, left: Any) -> tuple[float, int]:
        """Test that all the slopes are 0. `left` is the unexplained part of y's variance."""
        n_slopes = self.basis.n_centred
        if not n_slopes:
            raise ValueError("no slope is determined")
        if errors.middle is None:
            return float(max(1 / left - 1, 0) * self.df / n_slopes), n_slopes
        gaps = self.basis.optimum(problem)[:n_slopes] * problem.unit / self.unit_std(problem.target)
        return errors.wald(np.eye(n_slopes, len(errors.middle), self.has_bias), gaps), n_slopes

    def _unresolved(self, accuracy: float) -> Floats | None:
        """Return a direction that is too flat for this accuracy, or only looks null."""
        if self.basis.error > accuracy:
            return self.basis.weakest
        for problem, fitted in zip(self._problems, self.model.targets, strict=True):
            is_doubtful = problem.settings.runs_to_optimum and not fitted.converged
            found = self.basis.real_difference(problem, fitted.weights / problem.unit, is_doubtful)
            if found is not None:
                return found
        return None

    def _check_optimum(self, problem: Quadratic, saw_rows: bool) -> None:
        fitted, settings, unit = self.model.targets[problem.target], problem.settings, problem.unit
        weights, is_trusted = fitted.weights / unit, fitted.converged and settings.runs_to_optimum
        if not (is_trusted or self.basis.is_at_optimum(problem, weights, fitted.bias / unit)):
            cause = (
                "training met its tolerance, but they need the exact optimum"
                if fitted.converged
                else "training stopped short of the optimum"
            )
            raise _refusal(
                f"{cause}. Leave learning_rate, max_iterations and tolerance unset, or use "
                "`regress`"
            )
        if fitted.loss < SMALLEST_LOSS and unit * unit < SMALLEST_LOSS / ROUNDING**2:
            raise _refusal("y is so small that its squares vanish. Rescale it")
        cancelled = LOSS_ROUNDING * (problem.target_std**2 + norm(weights) ** 2)
        if not saw_rows and cancelled > MOMENTS_ACCURACY * fitted.loss / unit / unit:
            raise _refusal(
                "the fit is so nearly perfect that the moments cannot resolve its residuals. "
                f"{USE_REGRESS}"
            )

    def _variances_at(self, table: Table, workers: Workers) -> Floats:
        """Return the variance of the line at each row, per unit of noise."""
        schema, rank = table.schema, self.basis.rank
        order = schema.positions_in(self.model.schema) or range(schema.n_features)
        features = np.array(order[: schema.n_features])
        functions = self.model.linear._replace(coef=self.basis.vectors).on(features)
        coef = np.vstack([functions.coef, np.where(features < 0, 1e300, 0)])  # unseen levels
        along = functions._replace(coef=coef, bias=np.zeros(len(coef))).predictor()
        variances = np.empty(table.n_samples)
        for rows in runs_of(None, table.n_samples, MOST_VALUES_HELD // len(coef) + 1):
            values = table.take(rows).predict(along, workers)
            squares = np.square(values[:, :rank]).sum(axis=1)
            is_free = np.abs(values[:, rank:]).max(axis=1) > np.sqrt(1 + squares)
            variances[rows] = np.where(is_free, np.inf, squares + self.has_bias)
        return variances


def _quantile(level: float, df: int) -> float:
    return -float(special().stdtrit(df, (1 - level) / 2))


def _refusal(cause: str) -> ValueError:
    return ValueError(f"Standard errors cannot be given: {cause}.")
