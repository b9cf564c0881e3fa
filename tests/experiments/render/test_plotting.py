"""The plots of a run."""

import pytest

from refgame_experiments.render.outputs import Plot, picture_of
from refgame_experiments.render.plotting import accuracy_bars, save_heatmap, training_curves


@pytest.mark.filterwarnings("error")  # matplotlib warns when labels leave a panel no room
@pytest.mark.parametrize("domains", [1, 5])
def test_long_names_leave_room_for_the_heatmap(tmp_path, domains):
    name = "vlm[model=some/long-model-name,url=http://127.0.0.1:43210/v1,prompt=" + "x" * 300
    matrix = {name: {f"{n} {name}": {"mean": 50.0} for n in range(domains)}}
    save_heatmap({name: {"matrix": matrix}}, tmp_path / "heatmap.png")
    assert (tmp_path / "heatmap.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.filterwarnings("error")
def test_bars_show_each_speaker_beside_chance_and_people():
    summary = {
        "$\\bad{$": {"overall": {"mean": 40.0, "interval": None}},
        "x" * 300: {"overall": {"mean": 80.0, "interval": [75, 84]}, "people": {"mean": 91.0}},
    }
    figure = accuracy_bars(summary, chance=25)
    assert [bar.get_width() for bar in figure.axes[0].patches] == [40, 80]
    assert [list(line.get_xdata()) for line in figure.axes[0].lines] == [
        [75, 84],
        [25] * 2,
        [91] * 2,
    ]
    assert picture_of(figure, format="png").startswith(b"\x89PNG")


def test_a_legend_above_covers_neither_the_flags_nor_the_panel():
    figure = accuracy_bars({"human": {"overall": {"mean": 80.0}}}, chance=25)
    Plot("Accuracy", figure).flagged(["A long flag. " * 20])
    parts, drawn = (figure.texts[0], figure.legends[0], figure.axes[0]), []
    figure.canvas.mpl_connect(
        "draw_event", lambda _: drawn.append([part.get_window_extent().frozen() for part in parts])
    )
    picture_of(figure, format="png")
    flags, legend, panel = drawn[-1]
    assert flags.y0 >= legend.y1 and legend.y0 >= panel.y1


def test_the_ring_is_on_the_chosen_epoch():
    curve = {"loss": [3, 2, 1], "validation": [0.1, 0.5, 0.4], "measure": "$", "chosen_epoch": 1}
    rings = [axes.lines[1].get_xydata().tolist() for axes in training_curves({0: curve}).axes]
    assert rings == [[[2, 2]], [[2, 0.5]]]
