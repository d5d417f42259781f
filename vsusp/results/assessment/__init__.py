"""Model checks, and the data of evaluations and of rule agreement."""
