"""Users' names as the text of a picture."""

# pyright: reportUnknownMemberType=false

from collections.abc import Iterable

from matplotlib import font_manager

from ...dialects.npu.support.text import printable

_OWN_FONT = "DejaVu Sans"
"""The one that comes with matplotlib."""
_LONGEST = 48


class Labels:
    """Chooses the fonts for `texts`. An SVG keeps its text as text, so there the viewer finds a font."""

    def __init__(self, texts: Iterable[str], is_svg: bool) -> None:
        self.fonts = [_OWN_FONT, "sans-serif"]
        self.missing: set[str] = set()
        """The characters that no installed font has. They are written as escapes."""
        if not is_svg:
            self.missing = _lacking(_OWN_FONT, {c for text in texts for c in printable(text)})
        fonts = font_manager.fontManager.ttflist
        upright = {font.name for font in fonts if font.style == "normal" and font.weight == 400}
        # A last resort has a box for every character, and the others put symbols in the place of letters.
        for name in sorted(name for name in upright if not name.startswith(("Last Resort", "cm", "STIX"))):
            if self.missing and (still := _lacking(name, self.missing)) != self.missing:
                self.fonts, self.missing = [*self.fonts, name], still

    def text(self, text: str) -> str:
        """`text`, with an escape for each character that can't be shown."""
        return "".join(ascii(c)[1:-1] if c in self.missing else c for c in printable(text))

    def name(self, name: str, longest: int = _LONGEST) -> str:
        """`name` as `text` gives it. A long one loses its middle, as layers differ at either end."""
        shown = self.text(name)
        if not shown.isascii():
            # Many scripts are twice as wide.
            longest = longest * 2 // 3
        head = longest // 2 - 1
        return shown if len(shown) <= longest else f"{shown[:head]}…{shown[head + 1 - longest :]}"


def _lacking(family: str, characters: set[str]) -> set[str]:
    font = font_manager.get_font(font_manager.findfont(font_manager.FontProperties(family=[family])))
    return {character for character in characters if not font.get_char_index(ord(character))}
