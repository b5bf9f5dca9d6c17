"""How cheaply can an always-on device sense and still decide correctly?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nearsense.api.compressing import compress as compress
    from nearsense.api.front import Front as Front
    from nearsense.api.inspection import inspect as inspect
    from nearsense.api.points import Point as Point
    from nearsense.api.points import Policy as Policy
    from nearsense.api.reporting import write_report as write_report
    from nearsense.api.retargeting import retarget as retarget
    from nearsense.api.tuning import tune as tune
    from nearsense.api.verifying import verify as verify
    from nearsense.codegen.export_folder import export as export
    from nearsense.data.dataset import Dataset as Dataset
    from nearsense.errors import InputError as InputError
    from nearsense.estimators.compressive import CompressiveClassifier as CompressiveClassifier
    from nearsense.estimators.compressive import SensingMatrix as SensingMatrix
    from nearsense.estimators.noise_tuned import NoiseTunedClassifier as NoiseTunedClassifier
    from nearsense.estimators.noisy_bayes import NoisyBayesClassifier as NoisyBayesClassifier
    from nearsense.estimators.windows import WindowClassifier as WindowClassifier
    from nearsense.hardware.files import parts as parts
    from nearsense.loading.loader import load as load
    from nearsense.papers.compressive import reproduce_compressive as reproduce_compressive
    from nearsense.papers.noise import reproduce_noise as reproduce_noise

# Imported on first use, so that `nearsense --help` loads neither NumPy nor Numba.
_HOMES = {
    "CompressiveClassifier": "estimators.compressive",
    "SensingMatrix": "estimators.compressive",
    "Dataset": "data.dataset",
    "Front": "api.front",
    "InputError": "errors",
    "NoiseTunedClassifier": "estimators.noise_tuned",
    "NoisyBayesClassifier": "estimators.noisy_bayes",
    "Point": "api.points",
    "Policy": "api.points",
    "WindowClassifier": "estimators.windows",
    "parts": "hardware.files",
    "compress": "api.compressing",
    "reproduce_compressive": "papers.compressive",
    "retarget": "api.retargeting",
    "export": "codegen.export_folder",
    "verify": "api.verifying",
    "write_report": "api.reporting",
    "inspect": "api.inspection",
    "load": "loading.loader",
    "reproduce_noise": "papers.noise",
    "tune": "api.tuning",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'nearsense' has no attribute {name!r}")
    return getattr(import_module(f"nearsense.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
