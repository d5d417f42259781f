import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from vsusp import DataError, OptionError
from vsusp.arrays import to_dense
from vsusp.linalg import matrices

rng = np.random.default_rng(1)
X, y = rng.normal(size=(30, 4)), rng.normal(size=30)
GENOTYPES = rng.binomial(2, 0.2, (30, 4)).astype(np.int8)
LAYOUTS = [np.ascontiguousarray, np.asfortranarray, sparse.csr_matrix]


def test_array_input_does_not_import_pandas():
    code = (
        "import sys, numpy as np; from vsusp.data.design.build import build_design\n"
        "build_design(np.eye(3), [1, 2, 4]).encoder.encode([1, 2, 3])\n"
        "assert not {'pandas', 'formulaic', 'scipy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("dtype", [np.float32, np.int8, np.uint16, bool])
def test_compact_dtypes_are_preserved(make_design, dtype):
    values = GENOTYPES.astype(dtype)
    assert make_design(values, y).X.dtype == dtype
    assert make_design(pd.DataFrame(values).assign(y=y)).X.dtype == dtype


def test_factor_does_not_upcast_genotypes(make_design):
    table = pd.DataFrame(GENOTYPES).assign(y=y, batch=list("abc") * 10)
    assert make_design(table).X.dtype == np.int8


def test_sparse_input_is_canonicalized_without_mutation(make_design):
    original = sparse.csc_array(([1.0, 2.0, 5.0, 4.0], [2, 0, 0, 1], [0, 3, 4]), shape=(3, 2))
    design = make_design(original, [1, 2, 3])
    assert design.X.format == "csc" and design.X.has_canonical_format
    assert design.X.toarray().tolist() == [[7, 0], [0, 4], [1, 0]]
    assert original.indices.tolist() == [2, 0, 0, 1]


def test_memory_map_is_not_copied(make_design, tmp_path):
    np.save(tmp_path / "X.npy", rng.normal(size=(500, 4000)).astype(np.float32))
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    tracemalloc.start()
    design = make_design(mapped, np.arange(500.0))
    design.compute_cross_products(design.outcome.y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert isinstance(design.X, np.memmap)
    assert peak < mapped.nbytes / 3


def test_design_is_unaffected_by_input_mutation(make_design):
    values, response, table = X.copy(), y.copy(), pd.DataFrame(X.copy())
    designs = [make_design(values, response), make_design(table, response)]
    values[:], response[:], table.iloc[:, :] = 0, 0, 0.0
    for design in designs:
        assert np.array_equal(design.X, X) and np.array_equal(design.outcome.y, y)


def test_list_vector_and_pair_inputs(make_design):
    assert make_design(X.tolist(), y.tolist()).variables.names == ("x1", "x2", "x3", "x4")
    assert make_design(X[:, 0], y[:, None]).X.shape == (30, 1)
    for pair in [(y, y > 0), [y, y > 0], np.column_stack([y, y > 0])]:
        assert np.array_equal(make_design(X, pair).outcome.y, np.column_stack([y, y > 0]))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("shape", [(9000, 20), (150, 1100)])
def test_moments_and_cross_products_match_definitions(make_design, layout, shape):
    values = rng.normal(size=shape) * (rng.random(shape) < 0.3)
    values[:, 0], values[:, 1], values[:, 2] = 0.1, 0, 1e6 + rng.normal(size=shape[0])
    weights, vectors = rng.uniform(0.5, 2, shape[0]), rng.normal(size=(shape[0], 2))
    design = make_design(layout(values), vectors[:, 0], weights=weights)
    center = np.average(values, axis=0, weights=weights)
    scale = np.sqrt(weights @ (values - center) ** 2 / shape[0])[2:]
    expected = np.zeros(shape)
    expected[:, 2:] = (values - center)[:, 2:] / scale * np.sqrt(weights)[:, None]

    assert np.flatnonzero(design.is_constant).tolist() == [0, 1]
    np.testing.assert_allclose(design.center, center, rtol=1e-10)
    np.testing.assert_allclose(design.scale[2:], scale, rtol=1e-9)
    np.testing.assert_allclose(design.standardized(), expected, atol=1e-7)
    np.testing.assert_allclose(design.standardized([3, 0], [5, 1]), expected[[5, 1]][:, [3, 0]])
    np.testing.assert_allclose(
        design.compute_cross_products(vectors), expected.T @ vectors, atol=1e-5
    )


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("unit", [1e-300, 1e-170, 1e170, 1e300])
def test_standardization_is_invariant_to_extreme_scales(make_design, layout, unit):
    np.testing.assert_allclose(
        make_design(layout(X * unit), y).standardized(), make_design(X, y).standardized()
    )


def test_constant_columns_are_detected_despite_rounding_error(make_design):
    values = np.column_stack([X, np.where(y > 0, 0.3, 0.1 + 0.2)])
    design = make_design(values, y)
    assert design.notes == ("Left out 'x5': constant in the training rows.",)
    assert not design.standardized([4]).any()
    with pytest.raises(DataError, match="Every predictor is constant"):
        make_design(np.ones((30, 2)), y)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_missing_and_infinite_values(make_design, layout):
    values = X.copy()
    values[[3, 7], 1], values[7, 3] = np.nan, np.inf
    with pytest.raises(DataError, match=r"'x2' \(2\), 'x4' \(1\), first in row 4.*drop.*impute"):
        make_design(layout(values), y)
    dropped = make_design(layout(values), y, missing="drop")
    assert np.array_equal(to_dense(dropped.X), np.delete(X, [3, 7], axis=0))
    imputed = make_design(layout(values), y, missing="impute")
    assert to_dense(imputed.X)[3, 1] == pytest.approx(np.nanmean(values[:, 1]))
    assert np.array_equal(to_dense(imputed.encoder.encode(layout(values))), to_dense(imputed.X))
    assert np.isnan(values[3, 1])


def test_masked_array_elements_are_missing(make_design):
    with pytest.raises(DataError, match="missing"):
        make_design(np.ma.masked_greater(X, 1), y)


def test_tiles_cover_every_element_once():
    for values in np.zeros((9000, 700)), np.zeros((9000, 30), order="F"):
        for rows, columns in matrices.iter_tiles(values):
            values[rows, columns] += 1
        assert (values == 1).all()


@pytest.mark.parametrize(
    ("data", "response", "options", "message"),
    [
        (X, y[:5], {}, "each of the 30 rows"),
        (X.T, y, {}, "transpose=True"),
        (X, "y", {}, "array has no names"),
        (X, None, {}, "no response"),
        (X, X, {}, "one column, a pair"),
        (X * 1j, y, {}, "complex"),
        (X[:1], y[:1], {}, "2 rows or more"),
        (X[:, :0], y, {}, "no predictors"),
        (X[None], y, {}, r"shape \(1, 30, 4\)"),
        (None, y, {}, "NoneType"),
        ([[1, 2], [3]], [1, 2], {}, "differ in length"),
        (X, np.where(y > 0, np.inf, y), {}, "must be finite"),
        (X, y, {"feature_names": ["a"]}, "1 names for 4 columns"),
        (X, y, {"feature_names": list("abca")}, "named 'a'"),
        (X, y, {"weights": -np.ones(30)}, "-1 in row 1"),
        (X, y, {"offset": np.full(30, np.nan)}, "no value in row 1"),
        (X, y, {"missing": "imput"}, "Did you mean 'impute'"),
    ],
)
def test_invalid_input_error_names_cause(make_design, data, response, options, message):
    with pytest.raises((DataError, OptionError), match=message):
        make_design(data, response, **options)


def test_new_array_columns_are_matched_by_index(make_design):
    encoder = make_design(X, y, exclude="x2").encoder
    expected = X[:, [0, 2, 3]]
    for new_rows in X, expected, pd.DataFrame(X):
        assert np.array_equal(encoder.encode(new_rows), expected)
    assert np.array_equal(encoder.encode(X[0]), expected[:1])
    with pytest.raises(DataError, match="2 columns, but the fit needs 3"):
        encoder.encode(X[:, :2])


def test_array_offset_is_required_for_new_rows(make_design):
    encoder = make_design(X, y, offset=y).encoder
    assert np.array_equal(encoder.compute_offset(X, y), y)
    with pytest.raises(OptionError, match="offset"):
        encoder.compute_offset(X)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_imputation_preserves_constant_column(make_design, layout):
    values = np.column_stack([rng.normal(size=5000), np.full(5000, 0.1)])
    values[::7, 1] = np.nan
    assert make_design(layout(values), values[:, 0], missing="impute").is_constant[1]
