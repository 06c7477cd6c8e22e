r"""Converts markup, which is text with $…$ for mathematics and \$ for a dollar sign."""

import re
import unicodedata

MATH_DELIMITER = re.compile(r"(?<!\\)\$")


def escape_dollars(text: str) -> str:
    """Return the markup that displays `text` literally."""
    return text.replace("$", r"\$")


def split_markup(markup: str) -> list[tuple[str, bool]]:
    """Return the (source, is_math) parts of `markup`. With an unclosed $, all of it is text."""
    markup = " ".join(markup.split())
    parts = MATH_DELIMITER.split(markup)
    if len(parts) % 2 == 0:
        parts = [markup]
    return [
        (part, True) if index % 2 else (part.replace(r"\$", "$"), False)
        for index, part in enumerate(parts)
        if part
    ]


def escape_markdown(text: str) -> str:
    """Return `text` with a backslash before each character that Markdown could interpret."""
    return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", text)


def convert_to_markdown(markup: str) -> str:
    """Return `markup` as Markdown that is valid in a cell of a pipe table."""
    return "".join(
        "$" + source.replace(r"\|", r"\Vert ").replace("|", r"\vert ").strip() + "$"
        if is_math
        else escape_markdown(source)
        for source, is_math in split_markup(markup)
    )


def convert_to_latex(markup: str) -> str:
    """Return `markup` as LaTeX that needs no package, unless its formulas do."""
    return "".join(
        f"${_convert_formula(source)}$" if is_math else _convert_text(source)
        for source, is_math in split_markup(unicodedata.normalize("NFC", markup))
    )


def _convert_formula(source: str) -> str:
    def convert_match(match: re.Match[str]) -> str:
        formula = _get_formula(match[0])
        return f"{formula} " if formula else rf"\mbox{{{_convert_character(match[0])}}}"

    source = re.sub(r"(?<!\\)[%#&]", r"\\\g<0>", source)
    return re.sub(rf"{_SCRIPT_RUN}|[^\x00-\x7f]", convert_match, source)


def _convert_text(text: str) -> str:
    def convert_match(match: re.Match[str]) -> str:
        formula = _get_formula(match[0])
        return f"${formula}$" if formula else _convert_character(match[0])

    latex = re.sub(rf"{_SCRIPT_RUN}|.", convert_match, text)
    return re.sub(r"-(?=-)", "-{}", latex) if "--" in text else latex


def _get_formula(symbol: str) -> str | None:
    """Return the math-mode source of a symbol, or of a run of subscripts or superscripts."""
    for operator, characters in (("_", _SUBSCRIPTS), ("^", _SUPERSCRIPTS)):
        if symbol[0] in characters:
            script = unicodedata.normalize("NFKC", symbol).replace("−", "-")
            return f"{{}}{operator}{{{script}}}"
    return _MATH_SYMBOLS.get(symbol)


def _convert_character(character: str) -> str:
    if character in _TEXT_SYMBOLS:
        return _TEXT_SYMBOLS[character]
    if character.isascii():
        return character if character.isprintable() else ""
    base, *accents = list(unicodedata.normalize("NFD", character))
    if base.isascii() and len(accents) == 1 and accents[0] in _ACCENTS:
        return rf"\{_ACCENTS[accents[0]]}{{{base}}}"
    # XeLaTeX and LuaLaTeX define \Umathchar. pdflatex would stop, so it prints the code point.
    return rf"{{\ifdefined\Umathchar {character}\else[U+{ord(character):04X}]\fi}}"


def _format_greek_letter(letter: str) -> str:
    name = unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")
    return rf"\{name.capitalize() if letter.isupper() else name}"


_SUBSCRIPTS = "₀₁₂₃₄₅₆₇₈₉₊₋₌₍₎ₐₑₒₓₕₖₗₘₙₚₛₜᵢⱼ"
_SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁼⁽⁾ⁿⁱᵀ"
_SCRIPT_RUN = f"[{_SUBSCRIPTS}]+|[{_SUPERSCRIPTS}]+"
_MATH_SYMBOLS = {
    letter: _format_greek_letter(letter) for letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"
} | {
    "µ": r"\mu", "ϵ": r"\epsilon", "ϕ": r"\phi", "ℓ": r"\ell", "†": r"\dagger", "‡": r"\ddagger",
    "±": r"\pm", "−": "-", "×": r"\times", "·": r"\cdot", "÷": r"\div", "√": r"\surd",
    "≤": r"\leq", "≥": r"\geq", "≠": r"\neq", "≈": r"\approx", "∼": r"\sim", "∝": r"\propto",
    "∈": r"\in", "∞": r"\infty", "→": r"\to", "∑": r"\sum", "∫": r"\int", "∂": r"\partial",
    "‖": r"\|", "′": "{}'", "°": r"{}^\circ", "½": r"\frac{1}{2}", "¼": r"\frac{1}{4}",
    "¾": r"\frac{3}{4}", "⅓": r"\frac{1}{3}", "⅔": r"\frac{2}{3}",
}  # fmt: skip
# The braces around [ and * stop a preceding \\ from reading them as its arguments.
_TEXT_SYMBOLS = {character: rf"\{character}" for character in "#$%&_{}"} | {
    "\\": r"\textbackslash{}", "^": r"\^{}", "~": r"\textasciitilde{}", "|": r"\textbar{}",
    "<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "*": "{*}", "`": "{`}",
    "–": r"\textendash{}", "—": r"\textemdash{}", "…": r"\dots{}", "‘": "{`}", "’": "'",
    "“": "{``}", "”": "''", "ß": r"\ss{}", "ø": r"\o{}", "Ø": r"\O{}", "ł": r"\l{}",
    "Ł": r"\L{}", "æ": r"\ae{}", "Æ": r"\AE{}", "œ": r"\oe{}", "ı": r"\i{}", "§": r"\S{}",
}  # fmt: skip
_ACCENTS = {
    "\u0300": "`", "\u0301": "'", "\u0302": "^", "\u0303": "~", "\u0304": "=", "\u0306": "u",
    "\u0307": ".", "\u0308": '"', "\u030a": "r", "\u030b": "H", "\u030c": "v", "\u0327": "c",
}  # fmt: skip
