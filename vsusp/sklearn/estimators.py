"""scikit-learn estimators: a regressor, a binary classifier and a feature selector."""

from collections.abc import Sequence
from itertools import compress
from typing import Any, Self

import attrs
import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn import get_config
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from vsusp.api import fitting
from vsusp.arrays import Bools, Floats
from vsusp.data.encoding.encoder import Encoder
from vsusp.data.options.data_options import DataOptions
from vsusp.data.options.groupings import as_groupings
from vsusp.data.tables.arrow import is_dictionary_dtype
from vsusp.data.tables.frames import convert_to_pandas, get_series_values
from vsusp.data.tables.labels import make_default_names, to_column_name, to_label
from vsusp.data.tables.missing_markers import MissingMarkers, as_missing_values
from vsusp.data.tables.table import is_anndata
from vsusp.errors import DataError, OptionError, format_names
from vsusp.likelihoods import Auto, Logistic
from vsusp.likelihoods.tools.responses import sort_event_last
from vsusp.model.model import Model, Sampling
from vsusp.options import get_described_fields
from vsusp.registry import resolve_plugin
from vsusp.results.prediction.prediction import Prediction
from vsusp.sklearn.feature_elimination import (
    find_rfe_subset,
    is_fitted_by_selector,
    remap_column_options,
)

__all__ = ["VsuspClassifier", "VsuspRegressor", "VsuspSelector"]


def _build_parameter_fields() -> dict[str, Any]:
    """An estimator's own parameters, and one for every option of `vsusp.fit` but the weights."""
    fields = [
        field for cls in (Model, DataOptions, Sampling) for field in get_described_fields(cls)
    ]
    defaults = {
        field.alias: field.default if isinstance(field.default, str | int | float) else None
        for field in fields
        if field.alias != "weights"
    }
    defaults |= dict.fromkeys(["likelihood", "rule", "expected_signals", "options"])
    keywords = {name: attrs.field(default=value, kw_only=True) for name, value in defaults.items()}
    return {"prior": attrs.field(default=None), **keywords}


# scikit-learn finds parameters in the signature of __init__, which attrs writes for them.
_Parameters: Any = attrs.make_class(
    "_Parameters", _build_parameter_fields(), bases=(BaseEstimator,), eq=False, repr=False
)


class _Estimator(_Parameters):
    """Base class with the fitting and input validation of the three estimators."""

    def _get_fit_options(self) -> dict[str, Any]:
        """The options of the fit: the parameters that were set, and those in ``options``."""
        values = ((field, getattr(self, field.name)) for field in attrs.fields(_Parameters))
        explicit = {
            field.name: value
            for field, value in values
            if not (type(value) is type(field.default) and value == field.default)
        }
        options = explicit.pop("options", {})
        reserved = {*explicit, "likelihood", "weights", "rule"}
        if duplicates := [name for name in options if name in reserved]:
            raise OptionError(
                f"Give {format_names(duplicates)} to the estimator itself, not in options."
            )
        explicit.pop("rule", None)
        return {"prior": self.prior, **explicit, **options}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self.missing == "impute"
        tags.target_tags.required = True
        return tags

    def _fit(self, X: Any, y: Any, weights: Any, likelihood: Any, rule: Any, groups: Any) -> Self:
        selector = None if rule is None else resolve_plugin("selector", rule)
        # As everywhere in scikit-learn, the default is one job, so that a search can use the cores.
        settings = {"progress": False, "n_jobs": 1, **self._get_fit_options()}
        settings |= {
            "likelihood": likelihood,
            "random_state": _to_seed(settings.get("random_state")),
        }
        if subset := find_rfe_subset(self):
            settings = _restrict_settings(settings, *subset)
        if groups is not None:
            groupings = as_groupings(settings.get("random_effects"))
            settings["random_effects"] = (*groupings, *as_groupings(groups))
        self.fit_ = fitting.fit(X, y, weights=weights, **settings)
        self.selection_ = None if selector is None else self.fit_.select(selector)
        assert self.fit_.design is not None
        encoder = self.fit_.design.encoder
        if settings.get("transpose"):  # The variables are the rows of X.
            self._input_names: Sequence[str] = encoder.columns
        else:
            self._input_names = _get_input_names(X, settings.get("feature_names"))
        self.coef_ = self._model.coefficients
        if is_fitted_by_selector(self):
            self.coef_ = _aggregate_coefficients(self.coef_, encoder, self._input_names)
        self.intercept_ = self._model.intercept
        return self

    @property
    def _model(self) -> Any:
        """The predictive model: the selected submodel, or else the Bayesian model average."""
        return self.fit_ if self.selection_ is None else self.selection_

    def _validate_input(self, X: Any, *, reset: bool) -> Any:
        """Return a data frame unchanged, for matching by name; anything else as a matrix."""
        if not reset:
            check_is_fitted(self, "fit_")
        X = _collect_lazy_frame(X)
        if is_anndata(X):
            if reset:
                self._column_names: list[str] | None = list(X.var_names)
                validate_data(self, pd.DataFrame(columns=self._column_names), skip_check_array=True)
            return X
        if reset:
            self._column_names = list(_get_input_names(X)) if _is_frame(X) else None
        if _is_frame(X) and self._column_names is not None:
            # scikit-learn keeps names only if all are text, and rejects mixed types.
            has_string_labels = all(isinstance(key, str) for key in _get_column_labels(X))
            if reset:
                validate_data(
                    self,
                    X if has_string_labels else np.empty((0, X.shape[1])),
                    skip_check_array=True,
                )
            return X
        return validate_data(
            self,
            X,
            reset=reset,
            accept_sparse=("csc", "csr"),
            dtype="numeric" if reset or not self._has_factors() else None,
            ensure_all_finite=False,  # The fit's own check names the columns and the remedy.
            ensure_min_samples=2 if reset else 1,
        )

    def _has_factors(self) -> bool:
        return self.fit_.design is not None and bool(self.fit_.design.encoder.levels)

    def _validate_target(self, y: Any) -> Any:
        """One column or a pair. A pandas index is kept, so that the fit can compare it with X's."""
        if y is None:
            name = type(self).__name__
            raise DataError(f"{name} requires y to be passed, but the target y is None.")
        y = _convert_categorical_target(y)
        values = y if isinstance(y, pd.Series | pd.DataFrame | pd.Categorical) else np.asarray(y)
        if values.shape[1:] != (1,):
            return values
        column = column_or_1d(values, warn=True)
        return values.iloc[:, 0] if isinstance(values, pd.DataFrame) else column

    def _find_observed(self, y: Any) -> Bools:
        """Return whether each value of the one-column target ``y`` is not missing."""
        option = as_missing_values(self._get_fit_options().get("missing_values"))
        name = to_column_name(getattr(y, "name", "y"))
        is_observed, markers = ~pd.isna(np.asarray(y)), MissingMarkers.from_option(option, name)
        if markers.listed:
            is_observed &= [not markers.matches_cell(value) for value in y]
        return is_observed

    def _predict(self, X: Any, **options: Any) -> Prediction:
        X = self._validate_input(X, reset=False)
        if self.selection_ is not None and not _is_frame(X):
            # scikit-learn expects a NaN in any column of an array to be rejected, selected or not.
            return self.selection_.projected.predict(X, **options)
        return self._model.predict(X, **options)


def _is_frame(X: Any) -> bool:
    return hasattr(X, "columns")


def _collect_lazy_frame(X: Any) -> Any:
    return X.collect() if hasattr(type(X), "collect") else X


def _get_column_labels(X: Any) -> Any:
    """Return the column labels of a data frame, an Arrow table or an AnnData."""
    if is_anndata(X):
        return X.var_names
    return X.column_names if isinstance(X, pa.Table | pa.RecordBatch) else X.columns


def _get_input_names(X: Any, feature_names: Any = None) -> Sequence[str]:
    """Return the name that a fit with the option ``feature_names`` gives each column of ``X``."""
    if names := DataOptions(feature_names=feature_names).feature_names:
        return names
    if _is_frame(X) or is_anndata(X):
        return [to_column_name(key) for key in _get_column_labels(X)]
    return make_default_names(X.shape[1])


def _restrict_settings(settings: dict[str, Any], X: Any, indices: Sequence[int]) -> dict[str, Any]:
    """Return the options of a fit to the columns of ``X`` at ``indices``."""
    names = _get_input_names(X, settings.get("feature_names"))
    remaining = [names[index] for index in indices]
    is_positional = not _is_frame(X) and settings.get("feature_names") is None
    current = make_default_names(len(indices)) if is_positional else remaining
    new_names = dict.fromkeys(names) | dict(zip(remaining, current, strict=True))
    return remap_column_options(settings, new_names)


def _aggregate_coefficients(
    coefficients: Floats, encoder: Encoder, input_names: Sequence[str]
) -> Floats:
    """Return one value for each of ``input_names``, which scikit-learn's selectors require.

    The value is the column's coefficient if it has one, and 0 if it has none. If it has several,
    the value is the range of those and 0: for a factor, the largest difference between two levels.
    """
    pairs = [
        (name, index)
        for index, variable in enumerate(encoder.variables.variable_indices.tolist())
        for name in encoder.get_input_names(variable)
    ]
    values = pd.Series(coefficients[[index for _, index in pairs]], [name for name, _ in pairs])
    groups = values.groupby(level=0, sort=False)
    ranges = groups.max().clip(lower=0) - groups.min().clip(upper=0)
    aggregated = groups.first().where(groups.size() == 1, ranges)
    return aggregated.reindex(list(input_names), fill_value=0.0).to_numpy(copy=True)


def _convert_categorical_target(y: Any) -> Any:
    """Convert an Arrow or polars categorical ``y`` to pandas, preserving its category order."""
    if isinstance(y, pd.Series):
        is_dictionary = is_dictionary_dtype(y.dtype)
        return pd.Series(get_series_values(y), y.index, name=y.name) if is_dictionary else y
    if hasattr(type(y), "to_pandas"):
        converted = convert_to_pandas(y)
        if isinstance(converted, pd.Series) and isinstance(converted.dtype, pd.CategoricalDtype):
            return converted.array
    return y


def _to_seed(random_state: Any) -> Any:
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    return random_state


class VsuspRegressor(RegressorMixin, _Estimator):
    """Linear regression with a shrinkage prior.

    Every option of `vsusp.fit` is a parameter, such as ``prior``, ``always``, ``missing``,
    ``draws`` or ``random_state``; ``options`` takes them as one mapping. An array's columns are
    named ``x1``, ``x2``, …. By default ``n_jobs`` is 1, and ``likelihood`` follows the target as
    in `vsusp.fit`, except that two values are taken as numbers.

    With a ``rule``, such as ``"default"``, that rule's submodel predicts. Without one,
    predictions average over the whole posterior.

    Attributes:
        fit_: The `Fit`, with its draws, summaries and plots.
        selection_: The rule's `Selection`, or None.
        coef_: The coefficient of each of ``fit_.feature_names``. Inside ``RFE`` or
            ``SelectFromModel``, one value for each column of ``X``.
        intercept_: The intercept.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Sample the posterior. The last two are `vsusp.fit`'s weights and random_effects."""
        X = self._validate_input(X, reset=True)
        y = self._validate_target(y)
        is_single_column = y.ndim == 1 and not getattr(y.dtype, "names", None)
        is_binary = is_single_column and pd.Series(y)[self._find_observed(y)].nunique() == 2
        likelihood = self.likelihood or ("gaussian" if is_binary else "auto")
        return self._fit(X, y, sample_weight, likelihood, self.rule, groups)

    def predict(self, X: Any, groups: Any = None) -> Floats:
        """The posterior mean of the response."""
        return self._predict(X, interval=None, random_effects=groups).mean

    def predict_interval(self, X: Any, level: float = 0.95, groups: Any = None) -> Floats:
        """The lower and upper limits for a new observation, as two columns."""
        seed = _to_seed(self.random_state)
        prediction = self._predict(
            X, interval=level, include_noise=True, random_state=seed, random_effects=groups
        )
        return np.array([prediction.lower, prediction.upper]).T


class VsuspClassifier(ClassifierMixin, _Estimator):
    """Logistic regression of two classes with a shrinkage prior.

    It has the parameters and attributes of `VsuspRegressor`, and ``"logistic"`` as its likelihood.

    Attributes:
        classes_: The two labels, sorted.
        event_: The class whose log odds the coefficients give. It is the second, unless that is
            a baseline such as ``"control"``, or the likelihood's ``event`` says otherwise.
    """

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Sample the posterior. A row of weight w counts as w rows."""
        X, y = self._validate_input(X, reset=True), self._validate_target(y)
        labels = column_or_1d(y)
        is_observed = self._find_observed(y)
        check_classification_targets(labels[is_observed])
        classes = np.unique(labels[is_observed])
        if len(classes) != 2:
            count = "1 class" if len(classes) == 1 else f"{len(classes)} classes"
            raise DataError(
                f"Only binary classification is supported. y has {count}: {format_names(classes)}. "
                "For more than two, wrap the estimator in OneVsRestClassifier."
            )
        likelihood = resolve_plugin("likelihood", self.likelihood or "auto")
        if isinstance(likelihood, Auto):
            likelihood = Logistic(likelihood.event)
        baseline, event = sort_event_last(classes.tolist(), getattr(likelihood, "event", None), "y")
        codes: Any = np.full(len(labels), np.nan)
        codes[is_observed] = labels[is_observed] == event
        if isinstance(likelihood, Logistic):  # It takes labels, so its summary can name the event.
            indices = np.nan_to_num(codes, nan=-1).astype(int)
            codes = pd.Categorical.from_codes(indices, [to_label(baseline), to_label(event)])
            likelihood = attrs.evolve(likelihood, event=to_label(event))
        if isinstance(y, pd.Series):
            codes = pd.Series(codes, y.index, name=y.name)
        self.classes_, self.event_ = classes, event
        return self._fit(X, codes, sample_weight, likelihood, self.rule, groups)

    def predict_proba(self, X: Any, groups: Any = None) -> Floats:
        """The posterior probability of each of ``classes_``."""
        probability = self._predict(X, interval=None, random_effects=groups).mean
        columns = [1 - probability, probability]
        return np.column_stack(columns if self.event_ == self.classes_[1] else columns[::-1])

    def predict(self, X: Any, groups: Any = None) -> Any:
        """The more probable class."""
        class_indices = self.predict_proba(X, groups).argmax(axis=1)
        return self.classes_[class_indices]


class VsuspSelector(SelectorMixin, _Estimator):
    """Keeps the columns that a selection rule chooses. A factor is kept or dropped whole.

    It has the parameters and attributes of `VsuspRegressor`. By default ``rule`` is
    ``"compact"``, and ``likelihood`` follows the target as in `vsusp.fit`.

    Attributes:
        support_: Whether each input column is kept.
    """

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Sample the posterior and apply the rule."""
        if unsupported := [
            name for name in ("formula", "transpose") if self._get_fit_options().get(name)
        ]:
            raise OptionError(f"A selector keeps columns of X, so it cannot take {unsupported[0]}.")
        X, y = self._validate_input(X, reset=True), self._validate_target(y)
        self._fit(X, y, sample_weight, self.likelihood or "auto", self.rule or "compact", groups)
        selected = set(self._model.selected_names)
        self.support_ = np.array([name in selected for name in self._input_names])
        return self

    def transform(self, X: Any) -> Any:
        """The kept columns. Those of a data frame are found by name, and keep their types."""
        check_is_fitted(self, "support_")
        X = _collect_lazy_frame(X)
        if not (_is_frame(X) or is_anndata(X)) or self._column_names is None:
            return super().transform(X)
        keys = {to_column_name(key): key for key in _get_column_labels(X)}
        names = list(compress(self._column_names, self.support_))
        if missing := [name for name in names if name not in keys]:
            raise DataError(
                f"The new data have no column {format_names(missing)}, which was selected."
            )
        labels = [keys[name] for name in names]
        if is_anndata(X):
            return X[:, labels]
        if isinstance(X, pd.DataFrame):
            return X[labels]
        if isinstance(X, pa.Table | pa.RecordBatch):
            selected = X.select(labels)
        else:  # polars interprets X[[]] as an empty row selection; drop preserves the row count.
            selected = X[labels] if labels else X.drop("*")
        # set_output converts with pd.DataFrame(), which rejects Arrow and loses polars' dtypes.
        return convert_to_pandas(selected) if self._get_output_format() == "pandas" else selected

    def _get_output_format(self) -> str:
        """Return the container that ``set_output`` or the global configuration requests."""
        config = getattr(self, "_sklearn_output_config", {})
        return config.get("transform", get_config()["transform_output"])

    def _get_support_mask(self) -> Bools:
        check_is_fitted(self, "support_")
        return self.support_
