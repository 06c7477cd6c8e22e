"""Labels with mathematics between dollar signs, for `math_labels=true`."""

from matplotlib.figure import Figure
from matplotlib.mathtext import MathTextParser
from matplotlib.text import Text

from kernstop.report.markup import MATH_DELIMITER


def check_label(label: str) -> None:
    """Raise ValueError if matplotlib's mathtext cannot parse `label`."""
    for line in label.splitlines():
        if len(MATH_DELIMITER.findall(line)) % 2:
            raise ValueError(r"a $ is not closed; write \$ for a dollar sign")
        try:
            MathTextParser("path").parse(line)
        except ValueError as error:
            raise ValueError(str(error).strip().splitlines()[-1]) from error


def enable_mathtext(figure: Figure) -> None:
    """Render $…$ as mathematics in all text of `figure`."""
    for text in figure.findobj(Text):
        text.set_parse_math(True)
