"""Running a scenario. A run flows through five files, in this order:

1. launch.py has `run`. It loads the scenario, refuses a run that this machine cannot hold
   (capacity.py), and opens a store for the tables: memory or a folder (`simulator.storage`).
2. plan.py checks every cell of the sweep, and cuts the replicates that the store lacks into *tasks*
   of up to about a second, going by the estimates of footprint.py.
3. driver.py hands the tasks to threads or to a cluster, passes the rows that come back to the
   store, and shows the progress (progress.py).
4. worker.py plays one task as one or more *jobs*, and collects their rows (table_parts.py). It
   pauses a long replicate every so often, so that its rows and a checkpoint can be stored.
5. job.py has the time loop. A job is some replicates of one cell, which an engine plays together.

No value depends on where the work is cut, or on which thread or machine does it.

fingerprint.py tells whether a user's agent class has changed, and export/ writes a finished run's
tables for other programs.
"""
