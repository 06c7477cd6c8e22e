"""Counts the replications on which a method failed, and replays a single test."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from kernstop.study.config.settings import Scenario
from kernstop.study.errors import ConfigError
from kernstop.study.execution.plan import activate_plan
from kernstop.study.execution.simulate import Simulator
from kernstop.study.execution.tasks import Failure
from kernstop.study.storage.blocks import Plan
from kernstop.study.storage.store import FIELDS

# Distinct messages per method. The rest are pooled, as each replication may give a new one.
_MAX_MESSAGES = 5


class FailureLog:
    """The count and the first occurrence of each (method index, message)."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.counts: Counter[tuple[int, str]] = Counter()
        self.first_cases: dict[tuple[int, str], tuple[int, int, int]] = {}

    def add_failures(self, block_index: int, failures: Iterable[Failure]) -> None:
        for method_index, c_index, replication, message in failures:
            key = (method_index, message)
            message_count = sum(index == method_index for index, _ in self.counts)
            if key not in self.counts and message_count >= _MAX_MESSAGES:
                key = (method_index, "other messages")
            case = (block_index, replication, c_index)
            self.counts[key] += 1
            self.first_cases[key] = min(self.first_cases.get(key, case), case)

    def build_rows(self) -> list[tuple[str, int, str, str]]:
        """Return the rows of failures.csv: method, count, message and replay command."""
        methods = list(self.plan.study.method)
        scenarios = list(dict.fromkeys(block.scenario for block in self.plan.blocks))
        rows = []
        for (method_index, message), count in sorted(self.counts.items()):
            block_index, replication, c_index = self.first_cases[method_index, message]
            block = self.plan.blocks[block_index]
            replay = f"{methods[method_index]}:{block.n}:{self.plan.study.c[c_index]}:{replication}"
            if block.scenario:
                replay += f":{scenarios.index(block.scenario)}"
            rows.append((methods[method_index], count, message, self.plan.format_command(replay)))
        return rows


def replay_test(plan: Plan) -> dict[str, float]:
    """Run the test that `plan.study.replay` names in this process, propagating its exception."""
    study = plan.study
    try:
        method, n, c, replication, *scenario = str(study.replay).split(":", 4)
        method_index = list(study.method).index(method)
        draw_arguments = (int(n), int(replication))
        strengths = np.array([float(c)])
    except ValueError:
        raise ConfigError(
            "replay must be method:n:c:replication[:scenario], for a method of this study; "
            f"got {study.replay!r}"
        ) from None
    scenario_name, settings = _select_scenario(plan, *scenario)
    component = list(study.get_methods(scenario_name).values())[method_index]
    with activate_plan(plan):
        simulator = Simulator(settings, [component])
        values = simulator.run_method(0, simulator.draw_replication(*draw_arguments), strengths)
    return dict(zip(FIELDS, values[0].tolist(), strict=True))


def _select_scenario(plan: Plan, selector: str | None = None) -> tuple[str, Scenario]:
    """Return the scenario whose name or index is `selector`. A single scenario needs none."""
    scenarios = {block.scenario: block.settings for block in plan.blocks}
    for index, (name, settings) in enumerate(scenarios.items()):
        if selector in (name, str(index)) or (selector is None and len(scenarios) == 1):
            return name, settings
    options = "; ".join(f"{index} or {name!r}" for index, name in enumerate(scenarios))
    raise ConfigError(
        f"replay must be method:n:c:replication:scenario, where scenario is one of {options}; "
        f"got {plan.study.replay!r}"
    )
