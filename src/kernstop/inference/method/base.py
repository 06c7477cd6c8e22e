"""The interface of a test method, which chooses the spectral filters to test."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import copy
from typing import Any, ClassVar, Self

from kernstop.inference.arrays import Array, Streams
from kernstop.inference.calibration.base import Calibration
from kernstop.inference.outcome import Outcome
from kernstop.inference.spectral_model import SpectralModel

# Takes residuals (n_responses, n) in units of σ, a calibration and, in a study, the true signals.
type Test = Callable[[Array, Calibration, Array | None], Outcome]


class Method(ABC):
    """The base class of `Adaptive` and `SingleStop`."""

    # True if it combines the steps of a fixed path; it is then scale-invariant, and a low-rank
    # kernel suffices. False if it selects one stop, and may refit on each resample's residuals.
    uses_whole_path: ClassVar[bool]
    max_rows: ClassVar[float]
    # Whether it runs an `iteration` with a `step_size`, if it has those attributes.
    uses_descent: ClassVar[bool] = True
    # Whether it receives the true signal, so that it is a different test at each signal strength.
    uses_signal: ClassVar[bool] = False
    dtype: ClassVar[Any]  # the precision of resamples

    @property
    def name(self) -> str:
        """The label of the method in results."""
        return type(self).__name__

    def inherit_settings(self, **settings: Any) -> Self:
        """Return a copy in which `settings` replace the attributes that are None."""
        method = copy(self)
        for name, value in settings.items():
            if hasattr(self, name) and getattr(self, name) is None:
                vars(method)[name] = value
        return method

    @abstractmethod
    def check_calibration(self, calibration: str) -> None:
        """Raise a ValueError if the option `calibration` is invalid for this method."""

    @abstractmethod
    def prepare(self, model: SpectralModel, streams: Streams) -> Test:
        """Do the work that all responses of `model` share, and return the test to run on them."""
