"""Draws the README's bar chart as SVG."""

# Sizes in pixels
_WIDTH = 630
_BARS_LEFT = 140
_BARS_TOP = 40
_MAX_BAR_LENGTH = 400
_BAR_HEIGHT = 22
_ROW_HEIGHT = 30
_TEXT_BASELINE = 16  # below the top of a bar
_GAP = 8

_BLUE = "#2a6fdb"
_GREY = "#9aa3ad"


def bar_chart(title, values):
    """Return an SVG chart of a dict from label to value, with the longest bar on top and the first entry in blue."""
    highlighted = next(iter(values))
    size = f'width="{_WIDTH}" height="{_BARS_TOP + len(values) * _ROW_HEIGHT + _GAP}"'
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="14">',
        f'<rect {size} fill="white"/>',
        f'<text x="12" y="24" font-weight="bold">{title}</text>',
    ]
    for row, label in enumerate(sorted(values, key=values.get, reverse=True)):
        top = _BARS_TOP + row * _ROW_HEIGHT
        baseline = top + _TEXT_BASELINE
        length = _MAX_BAR_LENGTH * values[label] / max(values.values())
        colour = _BLUE if label == highlighted else _GREY
        lines += [
            f'<text x="{_BARS_LEFT - _GAP}" y="{baseline}" text-anchor="end">{label}</text>',
            f'<rect x="{_BARS_LEFT}" y="{top}" width="{length:.0f}" height="{_BAR_HEIGHT}" fill="{colour}"/>',
            f'<text x="{_BARS_LEFT + length + _GAP:.0f}" y="{baseline}">{round(values[label], -3):,.0f}</text>',
        ]
    lines.append("</svg>\n")
    return "\n".join(lines)
