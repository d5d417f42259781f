"""Convert user input to a validated design matrix, in one pass.

`files` reads files and wraps any input as a table, and `tables` infers column types. `columns`
assigns roles, `terms` expands formulas, and `design` runs these steps to build a `Design`, whose
`Encoder` applies the same transformation to new rows.
"""
