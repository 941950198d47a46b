"""Explains each code, for `coordinator explain` and for the manual.

The source is the Markdown in `pages/`. Each code has a heading, what it means, why it matters, an example and a remedy.
The example is a diff from the mistake to its remedy, with a hunk for each file and one for the commands, if they are
more than `coordinator check`. `python -m coordinator.render.explain` prints the manual's page.
"""
