"""Save and load fits."""

import os

import vsusp
from vsusp._utils.atomic import atomic_path
from vsusp.errors import TooLargeError
from vsusp.results.fit.fit_data import FitData
from vsusp.storage.input_recovery import recover_inputs
from vsusp.storage.integrity import make_corruption_error, verify_file
from vsusp.storage.migrations import migrate_manifest
from vsusp.storage.netcdf import open_reader, open_writer
from vsusp.storage.schema import FIT


def save_fit(fit: FitData, path: str | os.PathLike[str]) -> None:
    """Write ``fit`` to ``path`` as netCDF, atomically."""
    attributes = {"inference_library": "vsusp", "inference_library_version": vsusp.__version__}
    with atomic_path(path) as temporary, open_writer(temporary, attributes) as file:
        file.write_manifest(FIT.write(fit, file, fit))


def read_fit[AnyFit: FitData](path: str | os.PathLike[str], cls: type[AnyFit]) -> AnyFit:
    """Read the fit at ``path`` as an instance of ``cls``. See `vsusp.load`."""
    version = verify_file(path)
    try:
        with open_reader(path) as file:
            fields = FIT.read_fields(migrate_manifest(file.read_manifest(), version), file)
        if version < 3 and fields["design"]:
            fields["design"] = recover_inputs(fields["design"])
        return _validate_dimensions(cls(**fields))
    except MemoryError as error:
        raise TooLargeError(f"{os.fspath(path)} does not fit in memory: {error}.") from error
    except Exception as error:  # Corruption can raise any exception type.
        raise make_corruption_error(path, f"{type(error).__name__}: {error}") from error


def _validate_dimensions[AnyFit: FitData](fit: AnyFit) -> AnyFit:
    widths = {len(fit.feature_names), fit.variables.sizes.sum(), fit.draws.n_columns}
    if len(widths | ({fit.design.n_columns} if fit.design else set())) > 1:
        raise ValueError("its arrays disagree on the number of predictors")
    return fit
