"""Tests defined by a statistic of the null model's residuals, and the classical ones among them."""

from kernstop.study.statistics.base import Statistic, StatisticResult
from kernstop.study.statistics.design import StatisticDesign

__all__ = ["Statistic", "StatisticDesign", "StatisticResult"]
