"""The real data sets, preprocessed identically for every method."""

from pathlib import Path

import attrs
import numpy as np
import pandas as pd

from vsusp.arrays import Floats


@attrs.frozen
class RealData:
    """A data file and its role in the prediction study.

    Attributes:
        family: glmnet's name for the response family.
        excluded: Columns that are not predictors.
        splits: The number of random train/test splits, which is smaller for expensive fits.
        tuned: Whether the defaults were tuned on this data set, with other splits.
    """

    file: str
    response: tuple[str, ...] = ("y",)
    family: str = "gaussian"
    excluded: tuple[str, ...] = ()
    splits: int = 20
    tuned: bool = False

    def load(self, directory: Path) -> tuple[pd.DataFrame, Floats]:
        """Return (predictors, y). Missing values get the median, or a level of their own."""
        table = pd.read_csv(directory / self.file).drop(columns=list(self.excluded))
        table = table.dropna(subset=list(self.response)).reset_index(drop=True)
        y = table[list(self.response)].to_numpy(float)
        if self.family in ("binomial", "cox"):
            y[:, -1] = y[:, -1] == y[:, -1].max()
        table = table.drop(columns=list(self.response))
        for name in table.columns[table.isna().any()]:
            is_text = not pd.api.types.is_numeric_dtype(table[name])
            table[name] = table[name].fillna("none" if is_text else table[name].median())
        return table, np.squeeze(y)


WHEAT_EXCLUDED = ("yield_env2", "yield_env4", "yield_env5", "fold")
DATASETS = {
    "prostate": RealData("prostate.csv", ("lpsa",), excluded=("train",), splits=50, tuned=True),
    "diabetes64": RealData("diabetes64.csv", excluded=("train",)),
    "eyedata": RealData("eyedata.csv", tuned=True),
    "riboflavin": RealData("riboflavin.csv.gz"),
    "n3finemapping": RealData("n3finemapping.csv.gz", ("y1",), excluded=("y2",), splits=10),
    "wheat": RealData(
        "wheat.csv.gz", ("yield_env1",), excluded=WHEAT_EXCLUDED, splits=10, tuned=True
    ),
    "hitters": RealData("hitters.csv", ("Salary",), tuned=True),
    "college": RealData("college.csv.gz", tuned=True),
    "ozone": RealData("ozone.csv.gz"),
    "boston": RealData("boston.csv.gz", tuned=True),
    "nutrimouse": RealData("nutrimouse.csv.gz", splits=50, tuned=True),
    "nir": RealData("nir.csv.gz", tuned=True),
    "uscrime": RealData("uscrime.csv", splits=50, tuned=True),
    "growth": RealData("growth.csv", ("Outcome",)),
    "ames": RealData("ames.csv.gz", ("SalePrice",), excluded=("Order", "PID"), splits=4),
    "mice": RealData("mice.csv.gz", ("weight",), excluded=("cage",), splits=4),
    "colon": RealData("colon.csv.gz", family="binomial", tuned=True),
    "leukemia": RealData("leukemia.csv.gz", family="binomial", splits=10),
    "birthwt": RealData("birthwt.csv", ("low",), "binomial", splits=50, tuned=True),
    "pbc": RealData("pbc.csv", ("time", "status"), "cox", ("id",)),
    "nki70": RealData("nki70.csv", ("time", "event"), "cox"),
    "dlbcl": RealData("dlbcl.csv.gz", ("time", "event"), "cox", ("ident",), splits=10),
    "flchain": RealData("flchain.csv.gz", ("futime", "death"), "cox", ("chapter",), splits=4),
    "biochemists": RealData("biochemists.csv", ("art",), "poisson", splits=10),
    "epil": RealData("epil.csv", family="poisson", excluded=("subject",), splits=10),
    "grouseticks": RealData("grouseticks.csv", ("TICKS",), "poisson", ("BROOD", "LOCATION"), 10),
}
