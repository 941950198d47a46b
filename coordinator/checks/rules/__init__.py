"""The rules, each in one file that is found by being here.

The file's name is the rule's code. Its docstring is what `coordinator explain` prints: what the code means, why it
matters, an example as a diff, and the remedy. Its function `check` takes a `DagView` and yields `Finding`s.

Each folder is a section of the manual, with its docstring as the title. The rules in `between_dags` run once all Dags
are loaded, and only they may look at `DagView.loaded`.
"""
