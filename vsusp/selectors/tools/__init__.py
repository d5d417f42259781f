"""The searches, solvers and measures that rules are built from."""
