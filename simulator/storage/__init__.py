"""Where a run's tables are kept, in memory or in a run folder, and `Run`, which reads them.

A run folder holds four kinds of file, which docs/runs.md describes in full:

- The *manifest* says what is run: the scenario, the seed and the versions (manifest.py).
- A *piece* is a Parquet file with some rows of one table (parquet.py).
- A *marker* says that some replicates are finished, and lists their pieces (markers.py).
- A *checkpoint* is the state of a replicate that is not finished (checkpoints.py).

folder.py reads such a folder. folder_writer.py writes one, after destination.py has found that the
run may go there and locking.py has shut out other processes. A run without a folder is kept by
memory_store.py.

A replicate's *serial number* is its place in the whole run. With 10 replicates in each cell of a
sweep, replicate 3 of cell 2 has the serial number 23. In the files these are called "units".
"""
