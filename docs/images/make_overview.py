"""Draw the README's figure from the diabetes data: python docs/images/make_overview.py

The data are those of Efron, Hastie, Johnstone and Tibshirani (2004), as scikit-learn ships them.
"""

from pathlib import Path

from matplotlib.figure import Figure
from sklearn.datasets import load_diabetes
from sklearn.preprocessing import PolynomialFeatures

import vsusp

NAMES = {"s1": "tc", "s2": "ldl", "s3": "hdl", "s4": "tch", "s5": "ltg", "s6": "glu"}

predictors, progression = load_diabetes(return_X_y=True, as_frame=True)
predictors = predictors.rename(columns=NAMES)
# Ten measurements, their squares and their products: 64 candidates, since sex has two values.
terms = PolynomialFeatures(include_bias=False).set_output(transform="pandas")
candidates = terms.fit_transform(predictors).drop(columns="sex^2")
candidates.columns = candidates.columns.str.replace(" ", ":")

fit = vsusp.fit(candidates, progression, random_state=1)
selection = fit.select()

figure = Figure(figsize=(12.5, 4.2), layout="constrained")
inclusion_ax, coefficient_ax, projection_ax = figure.subplots(1, 3)
selection.plot(ax=inclusion_ax, most=12)
selection.plot("coefficients", ax=coefficient_ax, most=12)
fit.select("projection", max_size=12).plot(ax=projection_ax)

titles = {
    inclusion_ax: "Which of 64 candidates matter?",
    coefficient_ax: "How much?",
    projection_ax: "How many does prediction need?",
}
for ax, question in titles.items():
    ax.set_title(question, loc="left", fontweight="bold", y=1.2)
coefficient_ax.set_xlabel("Effect of one sd, with 95% interval")
projection_ax.set_ylabel("Log score, less the full model's")
figure.savefig(Path(__file__).with_name("overview.png"), dpi=130)
