"""The report's figures, in Plotly's JSON. Its Python classes take longer to check a figure than scoring takes."""

import base64
import html
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plantwatch.evaluation.metrics import Span
from plantwatch.evaluation.report.excerpts import LEADING, Excerpt
from plantwatch.evaluation.report.record import Record
from plantwatch.evaluation.summary import Episode
from plantwatch.training.survey import Profile

Json = dict[str, Any]

INK, GREY, GRID, BLUE, RED, GREEN = "#1c2733", "#66727f", "#e6eaee", "#2563a8", "#c8322b", "#1f8a5b"
HEAT = [[0, "#f4f7fa"], [0.3, "#c5d7e8"], [0.3, "#f9d976"], [0.6, "#ee8434"], [1, "#a3161b"]]
HEAT_RANGE = (-0.6, 1.4)  # of a score's logarithm, so that the colours jump at the threshold
ROWS, COLUMNS = 30, 600  # of the heat map: a cell under a pixel wide could go undrawn
CROWD = 50  # markers
FLOOR = 0.01  # of scores, on a logarithmic axis


def timeline(
    record: Record, names: Sequence[str], episodes: Sequence[Episode], marked: Sequence[Episode], faults: Sequence[Span]
) -> Json:
    """The plant's highest score above, and each partition's below. A marker's `customdata` is its alarm's id."""
    peaks = record.peaks.clip(FLOOR)
    highest = np.fmax.reduce(peaks)
    alarmed = {episode.worst.partition for episode in episodes}
    order = np.lexsort((-np.nan_to_num(np.fmax.reduce(peaks, 1)), [name not in alarmed for name in names]))
    shown, rest = (np.sort(order), order[:0]) if len(order) <= ROWS else (np.sort(order[: ROWS - 1]), order[ROWS - 1 :])
    labels, heat = [_label(names[row], 24) for row in shown], peaks[shown]
    if len(rest):
        labels, heat = [*labels, f"the other {len(rest):,}"], np.vstack([heat, np.fmax.reduce(peaks[rest])])
    merged = -(-heat.shape[1] // COLUMNS)
    heat = np.fmax.reduceat(heat, np.arange(0, heat.shape[1], merged), axis=1).astype(np.float64)
    places = {names[row]: place for place, row in enumerate(shown)}

    bins = {"x0": _date(record.first), "dx": record.step}
    score = bins | {"y": _packed(highest), "name": "highest score", "mode": "lines", "line": _line(BLUE, 1)}
    edges = record.first + record.step * np.minimum(merged * np.arange(heat.shape[1] + 1), len(highest))
    cells = {
        "type": "heatmap",
        "x": [_date(edge - record.period // 2) for edge in edges],
        "z": np.log10(heat).round(2).tolist(),
        "customdata": heat.round(2).tolist(),
        "hovertemplate": "%{x}<br>%{y}: %{customdata}<extra></extra>",
        "hoverongaps": False,
        "yaxis": "y2",
        "colorscale": HEAT,
        "zmin": HEAT_RANGE[0],
        "zmax": HEAT_RANGE[1],
        "colorbar": {"tickvals": np.log10([0.3, 1, 3, 10]).tolist(), "ticktext": ["0.3", "1", "3", "10"]}
        | {"thickness": 8, "outlinewidth": 0, "lenmode": "pixels", "len": 110, "y": 0, "yanchor": "bottom"},
    }
    markers = {
        "x": [_date(episode.start) for episode in marked],
        "y": [places.get(episode.worst.partition, len(shown)) for episode in marked],
        "text": [_label(f"{episode.worst.kind}: {', '.join(episode.sensors[:LEADING])}", 80) for episode in marked],
        "customdata": [episode.worst.id for episode in marked],
        "hovertemplate": "%{x}<br>%{text}<extra></extra>",
        "name": "alarm (click to open)",
        "mode": "markers",
        "marker": {"symbol": "circle-open", "size": 15 if len(marked) < CROWD else 7, "color": INK},
        "yaxis": "y2",
    }
    strips = [bins | _strip(record.touched((each.start, each.end - 1) for each in episodes), 0, "under alarm", RED)]
    strips += [bins | _strip(record.touched(faults), 1, "labelled event", GREEN)] if faults else []

    lower = max(20 * len(labels), 60)
    height = lower + 210
    layout = {
        "xaxis": _time_axis(record.first, record.end) | {"anchor": "y2"},
        "yaxis": {"type": "log", "domain": [(lower + 45) / height, 1], "title": {"text": "score"}, "dtick": "D2"}
        | {"gridcolor": GRID, "fixedrange": True, "minorloglabels": "complete"},
        "yaxis2": {"domain": [0, lower / height], "range": [len(labels) - 0.5, -0.5], "fixedrange": True}
        | {"automargin": True}
        | {"tickvals": list(range(len(labels))), "ticktext": labels, "showgrid": False, "zeroline": False},
        "yaxis3": {"domain": [(lower + 6) / height, (lower + 38) / height], "range": [-0.6, 1.6]}
        | {"visible": False, "fixedrange": True},
        "shapes": [{"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": 1, "y1": 1, "line": _line(RED, 1, "dot")}],
    }
    return _figure([score, *strips, cells, markers], layout, height + 80)


def sensors(excerpt: Excerpt, episode: Episode, period: int, profiles: Mapping[str, Profile]) -> Json:
    """A panel for each leading sensor, above one for each neighbour."""
    rows = [traces for traces in (excerpt.leading, excerpt.neighbours) if traces]
    last = excerpt.first + period * (len(excerpt.leading[0].measured) - 1)
    alarm = {"x0": _date(max(episode.start, excerpt.first) - period // 2), "x1": _date(min(episode.end, last))}
    panels = [(row, column, trace) for row, traces in enumerate(rows) for column, trace in enumerate(traces)]
    data: list[Json] = []
    layout: Json = {"shapes": [], "annotations": [], "hovermode": "x unified"}
    for number, (row, column, trace) in enumerate(panels):
        suffix = str(number + 1) if number else ""
        x, y, usual = f"x{suffix}", f"y{suffix}", profiles[trace.name]
        shared = {"x0": _date(excerpt.first), "dx": period, "xaxis": x, "yaxis": y, "mode": "lines"}
        for name, values, colour in (("expected", trace.expected, "#e59a2f"), ("measured", trace.measured, BLUE)):
            legend = {"name": name, "legendgroup": name, "showlegend": not number}
            data.append(shared | legend | {"y": _packed(values), "line": _line(colour, 1.4)})
        top, left = 1 - row / len(rows), column / LEADING
        layout[f"xaxis{suffix}"] = _time_axis(excerpt.first, last) | {"anchor": y, "nticks": 5}
        layout[f"xaxis{suffix}"] |= {"domain": [left, left + 0.85 / LEADING]} | ({"matches": "x"} if number else {})
        layout[f"yaxis{suffix}"] = {"anchor": x, "domain": [top - 0.8 / len(rows), top - 0.1 / len(rows)]}
        layout[f"yaxis{suffix}"] |= {"gridcolor": GRID, "zeroline": False, "nticks": 5, "fixedrange": True}
        layout["shapes"] += [
            _box("rgba(102,114,127,.10)", xref=f"{x} domain", yref=y, x0=0, x1=1, y0=usual.low, y1=usual.high),
            _box("rgba(200,50,43,.10)", xref=x, yref=f"{y} domain", y0=0, y1=1, **alarm),
        ]
        title = f"<b>{_label(trace.name, 32)}</b>" + (" neighbour" if row else "")
        place = {"xref": f"{x} domain", "yref": f"{y} domain", "x": 0, "y": 1, "xanchor": "left", "yanchor": "bottom"}
        layout["annotations"].append(place | {"text": title, "showarrow": False, "font": {"color": INK}})
    return _figure(data, layout | {"margin": {"l": 55, "r": 0, "t": 25, "b": 5}}, 30 + 200 * len(rows))


def _figure(data: list[Json], layout: Json, height: int) -> Json:
    style = {
        "height": height,
        "margin": {"l": 130, "r": 10, "t": 30, "b": 40},
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": GREY},
        "legend": {"orientation": "h", "x": 1, "xanchor": "right", "y": 1, "yanchor": "bottom"},
    }
    return {"data": data, "layout": style | layout}


def _strip(flags: NDArray[np.bool_], level: int, name: str, colour: str) -> Json:
    marker = {"symbol": "line-ns", "size": 8, "line": {"color": colour, "width": 2.5}}
    heights = _packed(np.where(flags, level, np.nan).astype(np.float32))
    return {"y": heights, "name": name, "mode": "markers", "marker": marker, "yaxis": "y3", "hoverinfo": "x+name"}


def _time_axis(first: int, last: int) -> Json:
    return {"type": "date", "range": [_date(first), _date(last)], "gridcolor": GRID}


def _line(colour: str, width: float, dash: str = "solid") -> Json:
    return {"color": colour, "width": width, "dash": dash}


def _box(colour: str, **place: object) -> Json:
    return {"type": "rect", "fillcolor": colour, "line": {"width": 0}, "layer": "below", **place}


def _date(time: int) -> str:
    """Plotly would show a number on the reader's clock, and shows text as it is."""
    return str(np.datetime64(int(time), "ms"))


def _label(text: str, longest: int) -> str:
    """Plotly draws some HTML, links among it. Tags differ at their ends, so it is the start that is cut."""
    return html.escape(text if len(text) <= longest else "…" + text[1 - longest :], quote=False)


def _packed(values: NDArray[np.floating[Any]]) -> Json:
    return {"dtype": f"f{values.itemsize}", "bdata": base64.b64encode(values.tobytes()).decode()}
