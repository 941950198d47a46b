"""Explains each code, for `coordinator explain` and for the manual.

The source is each rule's docstring, and for the other codes the Markdown in `pages/`. It says what the code means and
why it matters, and gives an example and a remedy. The example is a diff from the mistake to its remedy, with a hunk for
each file and one for the commands, if they are more than `coordinator check`. `python -m coordinator.render.explain`
prints the manual's page.
"""
