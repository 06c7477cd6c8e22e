"""Nonparametric tests from early-stopped kernel gradient descent."""

from kernstop.api import kernel_test
from kernstop.diagnostics.checks import check
from kernstop.diagnostics.predictions import check_predictions
from kernstop.inference.kernel.kernels import Gaussian, Joint, PeriodicSobolev, Sobolev
from kernstop.inference.method.adaptive import Adaptive
from kernstop.inference.method.fixed_steps import FixedSteps
from kernstop.inference.method.iteration import (
    ConstantSteps,
    Iteration,
    Nesterov,
    Recursion,
    VaryingSteps,
)
from kernstop.inference.method.path_rules import Discrepancy, EstimationES, Holdout, TheoryES
from kernstop.inference.method.rules import ES, CVRidge, ESSameStep, OracleES
from kernstop.inference.method.stopping import DescentPath, StoppingRule
from kernstop.inference.notes import Note, NoteKind
from kernstop.inference.null.convergence import ConvergenceWarning
from kernstop.results.model_check import ModelCheck
from kernstop.results.multiple import KernelTestResults
from kernstop.results.single import KernelTestResult
lazy from kernstop import testing as testing
lazy from kernstop.study.api import run_study
lazy from kernstop.study.config.settings import Study
lazy from kernstop.study.results.loading import load
lazy from kernstop.study.results.study_results import StudyResults
lazy from kernstop.study.results.sweep import SweepResults
lazy from kernstop.study.statistics import Statistic, StatisticDesign

__version__ = "0.1.0"

__all__ = [
    "ES",
    "Adaptive",
    "CVRidge",
    "ConstantSteps",
    "ConvergenceWarning",
    "DescentPath",
    "Discrepancy",
    "ESSameStep",
    "EstimationES",
    "FixedSteps",
    "Gaussian",
    "Holdout",
    "Iteration",
    "Joint",
    "KernelTestResult",
    "KernelTestResults",
    "ModelCheck",
    "Nesterov",
    "Note",
    "NoteKind",
    "OracleES",
    "PeriodicSobolev",
    "Recursion",
    "Sobolev",
    "Statistic",
    "StatisticDesign",
    "StoppingRule",
    "Study",
    "StudyResults",
    "SweepResults",
    "TheoryES",
    "VaryingSteps",
    "check",
    "check_predictions",
    "kernel_test",
    "load",
    "run_study",
]
