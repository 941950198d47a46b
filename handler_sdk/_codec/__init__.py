"""Turns Python types into JSON Schema, and Python values into JSON and back.

`functions`, `values` and `plain_tasks` are the entry points. An annotation has its `names` resolved, and `building`
makes it a pydantic core schema, which is a tree of `nodes`. From that tree come its JSON `schemas`, its `reading` and
`writing`, and an `analysis` into `forms`, against which a `survey` looks for whatever JSON would lose.
`tables` travel as files, and `table_annotations` says which columns they are declared to have.
"""
