"""Reading a user's table from any file: text, Excel, Stata, Parquet or Feather.

Importing this module imports pandas.
"""

import re

import pyarrow as pa
import pyarrow.parquet

from simulator.errors import InputError
from simulator.readers.stata import read_stata
from simulator.readers.table_rows import IsKnown, check_size
from simulator.readers.text_table import read_text_table
from simulator.readers.user_table import UserTable
from simulator.readers.workbook import read_workbook

# The first bytes of each format.
_WORKBOOK = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_PARQUET, _FEATHER = b"PAR1", b"ARROW1"
_STATA = re.compile(rb"<stata_dta>|[\x71-\x73][\x01\x02]\x01\x00")


def read_table(
    data: bytes, name: str, known: IsKnown, sheet: str | None = None, has_options: bool = False
) -> UserTable:
    r"""Read a table as people save it. The content decides the format, not the name.

    Parameters
    ----------
    data
        The file's content.
    name
        What messages call the file.
    known
        Whether a column's `plain` name is one that the caller reads. The header is the row with
        most of these, and titles above it are passed over.
    sheet
        The sheet of a workbook. It is needed only if several have a header.
    has_options
        Whether the user can name a sheet, so that a message may say to.

    Returns
    -------
    UserTable
        Its `frame` has no empty rows, and the file's own row numbers as its index.

    Examples
    --------
    >>> data = b"Pilot study\n\nAgent;Lambda\n1;0,25\n2;1,5\n"
    >>> table = read_table(data, "agents.csv", lambda column: column == "lambda")
    >>> table.numbers(table.find("lambda")).tolist()
    [0.25, 1.5]
    """
    try:
        if data.startswith(_WORKBOOK):
            return read_workbook(data, name, known, sheet, has_options)
        if data.startswith(_PARQUET):
            return _from_arrow(_read_parquet(data), name)
        if data.startswith(_FEATHER):
            return _from_arrow(_read_feather(data), name)
        if _STATA.match(data):
            return read_stata(data, name)
        return read_text_table(data, name, known)
    except InputError as error:
        raise InputError(error.cause, error.fix, error.key, name, error.line) from None
    except MemoryError:
        raise InputError("it does not fit in memory", "give a part of it", file=name) from None
    except Exception as error:  # each format's library has its own kinds, for a damaged file
        fix = "save it again as CSV, Excel, Stata, Parquet or Feather"
        raise InputError(f"it cannot be read as a table: {error}", fix, file=name) from None


def _read_parquet(data: bytes) -> pa.Table:
    stated = pyarrow.parquet.read_metadata(pa.BufferReader(data))
    check_size(stated.num_rows, stated.num_columns)
    return pyarrow.parquet.read_table(pa.BufferReader(data))


def _read_feather(data: bytes) -> pa.Table:
    from pyarrow.dataset import IpcFileFormat

    file = IpcFileFormat().make_fragment(pa.py_buffer(data))
    check_size(file.count_rows(), len(file.physical_schema))
    return file.to_table()


def _from_arrow(table: pa.Table, name: str) -> UserTable:
    table.validate(full=True)  # Arrow trusts a file's offsets, and damaged ones crash the process
    return UserTable.of(table.to_pandas(split_blocks=True, self_destruct=True), name)
