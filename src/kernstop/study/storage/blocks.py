"""The blocks of work that make up a study, and the cache keys that identify them."""

from collections.abc import Callable
from dataclasses import dataclass, field

from kernstop.study.config.fingerprint import compute_digest
from kernstop.study.config.plugins import Sources
from kernstop.study.config.settings import Scenario, Study

# The inputs of a cache key: a name to show to the user → a digest of its value.
type CacheKeyFields = dict[str, str]
# Formats the command that repeats the run or, given a value of `replay`, one of its tests.
type CommandFormatter = Callable[[str | None], str]


@dataclass(frozen=True)
class Block:
    """One scenario at one sample size. All methods and all c share its simulated data."""

    scenario: str
    settings: Scenario
    n: int
    data_fields: CacheKeyFields
    method_fields: dict[str, CacheKeyFields]  # by method name
    selected_cells: frozenset[tuple[str, float]] | None = None  # (method, c); None selects all

    def includes_cell(self, method: str, c: float | None = None) -> bool:
        """Return whether `method` runs at strength `c`, or at any strength if `c` is None."""
        if self.selected_cells is None:
            return True
        return any(name == method and c in (None, value) for name, value in self.selected_cells)

    @property
    def data_key(self) -> str:
        return compute_digest(self.data_fields, self.n)

    @property
    def method_keys(self) -> list[str]:
        return [compute_digest(fields) for fields in self.method_fields.values()]

    def build_cell_keys(self, strengths: list[float]) -> list[str]:
        """Return a key for each method and strength, with the strength varying fastest."""
        # Adding 0.0 turns -0.0 into 0.0.
        return [f"{key}:{c + 0.0!r}" for key in self.method_keys for c in strengths]


@dataclass(frozen=True)
class Plan:
    """A validated study, with its blocks and the user's source files that the workers need."""

    study: Study
    blocks: list[Block]
    sources: Sources
    format_command: CommandFormatter
    plugin_names: list[str]  # names of the methods that are not built in
    isolated: bool = False  # whether even a single job runs in a subprocess
    # By scenario: the methods that are given a known σ.
    methods_knowing_sigma: dict[str, list[str]] = field(default_factory=dict)
    # By scenario and method: how a `Statistic` is calibrated, in words. Other methods are absent.
    statistic_calibrations: dict[str, dict[str, str]] = field(default_factory=dict)
    # By scenario: the plug-ins that ignore the null's covariates or offset, or fix another null.
    methods_without_null: dict[str, list[str]] = field(default_factory=dict)
