"""The README's chart."""

_LEFT, _LONGEST, _ROW, _WIDTH = 140, 400, 30, 630


def bar_chart(title, values):
    """SVG with a bar for each value, longest first. The first value's bar stands out."""
    shapes, ours = [f'<text x="12" y="24" font-weight="bold">{title}</text>'], next(iter(values))
    for row, (name, value) in enumerate(sorted(values.items(), key=lambda item: -item[1])):
        top, length = 40 + row * _ROW, _LONGEST * value / max(values.values())
        colour = "#2a6fdb" if name == ours else "#9aa3ad"
        shapes += [
            f'<text x="{_LEFT - 8}" y="{top + 16}" text-anchor="end">{name}</text>',
            f'<rect x="{_LEFT}" y="{top}" width="{length:.0f}" height="22" fill="{colour}"/>',
            f'<text x="{_LEFT + length + 8:.0f}" y="{top + 16}">{round(value, -3):,.0f}</text>',
        ]
    frame = f'width="{_WIDTH}" height="{48 + len(values) * _ROW}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {frame} font-family="sans-serif" font-size="14">'
    return "\n".join([opening, f'<rect {frame} fill="white"/>', *shapes, "</svg>\n"])
