"""From a user's file or frame to the arrays that the likelihood needs.

A panel goes through three stages here:

1. `PanelTable` (table.py): the cells as they were given, and which column plays which role.
2. `ChoiceLog` (choice_log.py): the rows in order of subject and step, checked for repeats and gaps.
3. `Histories` (histories.py): arrays of what each subject chose, and what each strategy paid.

`build_panel.py` adds payoffs to a log that has only choices, by working them out from the game.
"""
