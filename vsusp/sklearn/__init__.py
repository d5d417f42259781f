"""scikit-learn estimators: a regressor, a binary classifier and a feature selector."""

from vsusp.sklearn.estimators import VsuspClassifier, VsuspRegressor, VsuspSelector

__all__ = ["VsuspClassifier", "VsuspRegressor", "VsuspSelector"]
