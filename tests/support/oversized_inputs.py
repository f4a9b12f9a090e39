"""Inputs at and past the caps on size. Each function writes one, and gives the command for it."""

import io
import json
import zipfile
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet
from places import CHECKOUT
from random_scenarios import parallel_routes

SMALL = (
    "game: {kind: two_route, b: 0.4}\npopulation: {agents: 9, learning: {a: 5}}\nrun: {steps: 9}\n"
)
HEADER = "agent,step,choice,payoff_a,payoff_b"
GRID = CHECKOUT / "scenarios"


def scenario(text):
    Path("s.yaml").write_text(text if isinstance(text, str) else json.dumps(text))
    return ["check", "s.yaml"]


def panel(data):
    Path("panel").write_bytes(data)
    return ["estimate", "panel"]


def roads(**texts):
    for kind in ("net", "trips"):
        Path(kind).write_text(texts.get(kind) or (GRID / f"grid_{kind}.tntp").read_text())
    game = "game: {kind: network, net: net, trips: trips}\n"
    return scenario(game + "population: {agents: 99, learning: {lambda: 1}}\nrun: {steps: 9}")


def workbook(last_cell="E2"):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    book.active.append(HEADER.split(","))
    book.active[last_cell] = 1
    book.save(buffer)
    return buffer.getvalue()


def repeated(text, times):
    return ", ".join([text] * times)


def long_file():
    return scenario(SMALL + "#" * 10**6)


def deep_nesting():
    return scenario(SMALL + "description: " + "[" * 400_000)


def alias_bomb():
    levels = (f"a{i + 1}: &a{i + 1} [{repeated(f'*a{i}', 9)}]\n" for i in range(15))
    return scenario(SMALL + "a0: &a0 x\n" + "".join(levels))


def alias_loop():
    return scenario(SMALL + "sweep: &a {<<: *a}")


def merge_bomb():
    many = f"b: &b {{<<: [{repeated('*a', 10_000)}]}}\nc: [{repeated('*b', 10_000)}]"
    return scenario(SMALL + "a: &a {}\n" + many)


def long_text_bomb():
    return scenario(
        SMALL + f"name: &a {'x' * 500_000}\nsweep: {{game.b: [{repeated('*a', 20_000)}]}}"
    )


def huge_sweep():
    span = "{from: 1, to: 2, count: 1000000}"
    return scenario(
        SMALL + "sweep:\n" + "".join(f"  game.resources.r{i}.toll: {span}\n" for i in range(500))
    )


def many_strategies():
    return scenario(parallel_routes([[0, 1]] * 2001, 9, 9, **{"lambda": 1}))


def many_events():
    events = [{"step": i + 1, "set": {"game.endowment": i}} for i in range(1001)]
    return scenario(parallel_routes([[0, 1]] * 2, 9, 2000, **{"lambda": 1}) | {"events": events})


def many_links():
    return roads(net=(GRID / "grid_net.tntp").read_text().replace("LINKS> 48", "LINKS> 1e15"))


def one_long_line_of_trips():
    return roads(trips=(GRID / "grid_trips.tntp").read_text() + "1 " * 10**7)


def far_cell_in_a_workbook():
    return panel(workbook("XFD1048576"))


def zip_bomb():
    buffer = io.BytesIO(workbook())
    with (
        zipfile.ZipFile(buffer, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as book,
        book.open("xl/sharedStrings.xml", "w", force_zip64=True) as part,
    ):
        part.write(b"<sst><si><t>")
        for _ in range(2100):
            part.write(b"x" * 10**6)
    return panel(buffer.getvalue())


def parquet_bomb():
    rows = pa.table(dict.fromkeys(HEADER.split(","), pa.nulls(10**7, pa.int64())))
    with pyarrow.parquet.ParquetWriter(buffer := io.BytesIO(), rows.schema) as writer:
        for _ in range(25):
            writer.write_table(rows)
    return panel(buffer.getvalue())


def feather_bomb():
    rows = pa.table(dict.fromkeys(HEADER.split(","), pa.nulls(10**7)))
    with pa.ipc.new_file(buffer := io.BytesIO(), rows.schema) as writer:
        for _ in range(25):
            writer.write_table(rows)
    return panel(buffer.getvalue())


def huge_header():
    return panel((HEADER + "".join(f",x{i}" for i in range(10**6)) + "\n0,0,a,1,1\n").encode())


def wide_header_over_short_rows():
    header = HEADER + "".join(f",x{i}" for i in range(10_000))
    return panel((header + "\n0,0,a,1,1" * 90_000).encode())


# Each, with some words of the message that refuses it.
PAST_THE_CAPS = {
    long_file: "larger than",
    deep_nesting: "levels deep",
    alias_bomb: "aliases expanded",
    alias_loop: "levels deep",
    merge_bomb: "aliases expanded",
    long_text_bomb: "aliases expanded",
    huge_sweep: "cells or more",
    many_strategies: "2,001 strategies",
    many_events: "at most 1000",
    many_links: "1 to 200,000",
    one_long_line_of_trips: "out of place",
    far_cell_in_a_workbook: "limit exceeded",
    zip_bomb: "over 2 GB",
    parquet_bomb: "250,000,000 rows",
    feather_bomb: "250,000,000 rows",
    huge_header: "1,000,005 columns",
    wide_header_over_short_rows: "far fewer",
}
