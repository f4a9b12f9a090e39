"""TNTP files as they are published, and as they break."""

import numpy as np
import pytest
from places import CHECKOUT

from simulator.errors import InputError
from simulator.games.game import Cost
from simulator.games.network import net_file, read_flows, read_net, read_nodes, read_trips

SCENARIOS = CHECKOUT / "scenarios"
NET = """<NUMBER OF ZONES> 2
<NUMBER OF NODES> 5
<FIRST THRU NODE> 3
<NUMBER OF LINKS> 4
<END OF METADATA>
~ from to capacity length free_flow_time b power speed toll type ;
1 3 100 2 5 0.15 4 0 50 1 ;
3 2 200 3 0 0.15 4 0 0 1 ;
1 3 1.5e+002 1 6 1 0.5 0 0 1 ;
2 1 0 1 7 1 0 0 0 1 ;
"""
TRIPS = """<NUMBER OF ZONES> 2
<TOTAL OD FLOW> 41.5
<END OF METADATA>
Origin 2
1 : 10.5; 2 : 0;
Origin 1
1 : 6; 2 : 25;
"""


def net(text=NET, **factors):
    return read_net(text.encode(), "net.tntp", **factors)


def trips(text=TRIPS, network=NET):
    return read_trips(text.encode(), "trips.tntp", net(network))


def test_links_become_named_resources():
    network = net()
    assert [link.name for link in network.resources] == ["1-3", "3-2", "1-3_2", "2-1"]
    assert network.resources[2].cost == Cost.bpr(6, 150, 1, 0.5)
    assert [link.cost.highest(100) for link in network.resources[:2]] == [5.75, 0]
    assert network.resources[3].cost.highest(100) == 14
    assert "toll factor" in network.notes[0]


def test_tolls_are_revenue_and_distance_is_cost():
    tagged = "<TOLL FACTOR> 0.02\n<DISTANCE FACTOR> 0.5\n" + NET
    for network in (net(toll_factor=0.02, distance_factor=0.5), net(tagged)):
        assert (network.resources[0].toll, network.resources[0].cost.highest(0)) == (1, 6)
        assert not network.notes
    assert net(tagged, toll_factor=0).resources[0].toll == 0


def test_a_column_of_speeds_is_no_toll():
    sydney = NET.replace("toll type", "critical speed lanes")
    assert not net(sydney).notes
    with pytest.raises(InputError, match="no column of tolls"):
        net(sydney, toll_factor=1)


def test_trips_are_sorted_and_those_within_a_zone_reported():
    read = trips()
    assert [read.pair_name(pair) for pair in (0, 1)] == ["1 to 2", "2 to 1"]
    assert (read.demands.tolist(), read.within_zones) == ([25, 10.5], 6)
    assert read.notes[-1].startswith("6 trips stay within a zone")


@pytest.mark.parametrize(
    "respell",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace(" ", "\t").replace("\n", "\t\t\n\n  "),
        lambda text: text.replace(" ;", ";").lower().rstrip(),
        lambda text: text.replace(";\n", "\n"),
        lambda text: text.replace("<END", "<ORIGINAL HEADER>~ Tail ; Head\n<END"),
        lambda text: text.replace(";\n", "; ~ straße: 3;\n~ Origin 9\n"),
        lambda text: text.replace("Origin 1\n", "Origin 1\n\nOrigin  1 "),
        lambda text: text.replace("41.5", "4.15000e+001"),
    ],
)
def test_spellings_agree(respell):
    read = trips(respell(TRIPS), respell(NET))
    assert read.network.resources == net().resources
    assert read.demands.tolist() == [25, 10.5]


def test_totals_rounded_to_six_digits():
    rounded = TRIPS.replace("41.5", "2.52257e+007").replace("25;", "25225730;")
    assert trips(rounded).demands[0] == 25225730


def test_labelled_nodes_and_one_way_streets():
    header = "<NUMBER OF ZONES> 2\n<NUMBER OF NODES> 2\n<NUMBER OF LINKS> 2\n<END OF METADATA>\n"
    rows = "2146237900 76946 900 1 40 0.15 4 30 0 68;\n76946 2146237900 0 1 0 0.15 4 0 0 0;"
    demand = "<NUMBER OF ZONES> 1\n<TOTAL OD FLOW> 3\n<END OF METADATA>\n"
    read = trips(demand + "Origin 2146237900\n76946 : 3;", header + rows)
    assert read.pair_name(0) == "2146237900 to 76946"
    assert [link.closed for link in read.network.resources] == [False, True]
    assert "closed" in read.notes[0]


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("LINKS> 4", "LINKS> 5", 10, "ends after 4 links"),
        ("LINKS> 4", "LINKS> 3", 10, "one more than the 3"),
        ("LINKS> 4", f"LINKS> {net_file.MAX_LINKS + 1}", 4, "200,001 links"),
        ("LINKS> 4", "LINKS> four", 4, "not a number"),
        ("THRU", "TRHU", 3, "write <FIRST THRU NODE>"),
        ("NODE> 3", "NODE> 9", 3, "last node is 3"),
        ("ZONES> 2", "ZONES> 6", 1, "6 zones among 5"),
        ("<END OF METADATA>\n", "", 6, "expected a tag"),
        ("3 2 200", "3 9 200", 8, "beyond the header's 5 nodes"),
        ("3 2 200", "3 2.5 200", 8, "node is '2.5'"),
        ("3 2 200", "3 2 1,200", 8, "capacity is '1,200'"),
        ("3 2 200", "3 2 nan", 8, "not a number"),
        ("3 2 200", "3 2 -200", 8, "capacity is -200"),
        ("3 2 200", "3 2", 8, "unlike the first"),
        ("1 3 100", "1 3 0", 7, "capacity of 0"),
        ("1 0.5", "1 50", 9, "power is 50"),
        ("capacity length", "length capacity", 7, "unusual order"),
    ],
)
def test_broken_networks(old, new, line, cause):
    with pytest.raises(InputError, match=cause) as caught:
        net(NET.replace(old, new))
    assert (caught.value.file, caught.value.line) == ("net.tntp", line)


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("41.5", "41.7", 7, "sum to 41.5, but line 2"),
        ("ZONES> 2", "ZONES> 3", 1, "2 in the network"),
        ("2 : 25", "3 : 25", 7, "no zone 3"),
        ("2 : 25", "2 : -25", 7, "demand is -25"),
        ("2 : 25;", "2 : 20; 2 : 5;", 7, "also on line 7"),
        ("10.5;", "10.5", 5, "out of place"),
        ("Origin 2\n", "", 4, "out of place"),
        ("<END", "<TOLL FACTOR> 2\n<END", 3, "TOLL FACTOR"),
    ],
)
def test_broken_trips(old, new, line, cause):
    with pytest.raises(InputError, match=cause) as caught:
        trips(TRIPS.replace(old, new))
    assert (caught.value.file, caught.value.line) == ("trips.tntp", line)


def test_a_pair_without_a_path_has_its_line():
    with pytest.raises(InputError, match="line 7: no path leads from 1 to 2"):
        trips(network=NET.replace("NODE> 3", "NODE> 4"))


def test_no_truncation_is_misread():
    readers = {
        NET: lambda text: net(text, toll_factor=1).resources,
        TRIPS: lambda text: trips(text).demands.tolist(),
        "Node X Y ;\n1 0 0 ;\n2 1 10 ;\n3 2 25 ;\n": lambda text: read_nodes(
            text.encode(), "nodes", net()
        ).tolist(),
    }
    for text, read in readers.items():
        for length in range(len(text)):
            try:
                assert read(text[:length]) == read(text)
            except InputError as error:
                assert error.line


def test_other_files_are_refused():
    for data in (TRIPS.encode(), NET.encode("utf-16"), b"<!DOCTYPE html>\n<p>\nhello", b"\xff\xd8"):
        with pytest.raises(InputError):
            read_net(data, "net.tntp")


def test_flows_follow_the_networks_order():
    text = "From To Volume Cost\n2 1 4 0\n1 3 1 0\n1 3 3 0\n3 2 2 0\n"
    assert read_flows(text.encode(), "flows", net()).tolist() == [1, 2, 3, 4]
    with pytest.raises(InputError, match="without link 3-2"):
        read_flows(text[:-8].encode(), "flows", net())


def test_the_map_puts_each_direction_on_its_right():
    from simulator.views.networks import plot_link_map
    from simulator.views.style import new_figure

    network = read_net((SCENARIOS / "grid_net.tntp").read_bytes(), "grid")
    places = read_nodes((SCENARIOS / "grid_node.tntp").read_bytes(), "grid", network)
    figure, (ax,) = new_figure()
    assert plot_link_map(network, places, np.arange(48.0), ax) is ax
    figure.draw_without_rendering()
    names = [link.name for link in network.resources]
    bands = dict(zip(names, ax.collections[0].get_paths(), strict=True))
    assert bands["1-2"].vertices[:, 1].max() < 3 < bands["2-1"].vertices[:, 1].min()
    assert np.ptp(bands["15-16"].vertices[:, 1]) > 3 * np.ptp(bands["1-2"].vertices[:, 1])


@pytest.mark.parametrize("tag", ["DISTANCE_FACTOR", "Distance Factr", "TOLLFACTOR", "TOLL WEIGHT"])
def test_a_misspelt_factor_is_not_passed_over(tag):
    with pytest.raises(InputError, match=r"line 1: unknown tag .*\nFix: write <[A-Z]+ FACTOR>"):
        net(f"<{tag}> 2\n{NET}")
    assert net(f"<{tag}> 2\n{NET}", check_tags=False).resources == net().resources
    assert net(f"<ORIGINAL HEADER> x\n<LOCATION> y\n{NET}").resources == net().resources
