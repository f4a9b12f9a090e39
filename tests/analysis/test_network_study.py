"""The study of learning on a road network."""

import pandas as pd
import pytest
from saved_figures import is_drawn, record_saved_figures

# Two parallel links that cost 1 + load/500 and 2.5 + load/1000, with 1,000 trips.
NET = """<NUMBER OF ZONES> 2
<NUMBER OF NODES> 2
<NUMBER OF LINKS> 2
<END OF METADATA>
1 2 500 1 1 1 1 0 0 1 ;
1 2 2500 1 2.5 1 1 0 0 1 ;
"""
TRIPS = "<NUMBER OF ZONES> 2\n<TOTAL OD FLOW> 1000\n<END OF METADATA>\nOrigin 1\n2 : 1000;\n"


def test_two_links_by_path_meet_the_closed_forms(study, tmp_path, monkeypatch):
    saved = record_saved_figures(monkeypatch)
    (tmp_path / "two_net.tntp").write_text(NET)
    (tmp_path / "two_trips.tntp").write_text(TRIPS)
    _, figures = study("network_stability", tmp_path / "two_net.tntp")
    cells = pd.read_csv(tmp_path / "networks-stability.csv").groupby("case")
    calm, wild = cells.first(), cells.last()

    # The first link takes 5/6 at equilibrium and 7/12 at the optimum. With slopes that sum to 3
    # for the whole demand, the threshold is 2 / (3·x·(1 - x)).
    assert calm.loc["neither", "critical_lambda"] == pytest.approx(24 / 5, rel=1e-6)
    assert calm.loc["tolls", "critical_lambda"] == pytest.approx(96 / 35, rel=1e-6)
    assert calm.loc["neither", "limit_cost_over_optimum"] == pytest.approx((8 / 3) / (119 / 48))
    assert calm.loc["tolls", "limit_cost_over_optimum"] == pytest.approx(1)
    assert (calm["limit_swing"] < 1e-6).all()
    assert (wild["limit_swing"] > 0.3).all()
    assert (wild["cost_over_optimum"] > calm["cost_over_optimum"]).all()
    assert [figure.name for figure in figures] == ["networks-stability.png"]
    assert is_drawn(wild["cost_over_optimum"], saved[0].axes[1])


@pytest.mark.slow
def test_the_grid_swings_only_above_its_threshold(study, tmp_path, monkeypatch):
    saved = record_saved_figures(monkeypatch)
    printed, _ = study("network_stability")
    cells = pd.read_csv(tmp_path / "networks-stability.csv")
    assert ((cells["swing"] > 0.2) == (cells["lambda"] > cells["critical_lambda"])).all()
    assert "4,000 agents" in printed
    (figure,) = saved
    assert is_drawn(cells["swing"], figure.axes[0])
