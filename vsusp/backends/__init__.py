"""Clustering backends for one-dimensional 2-means: the protocol and the built-in algorithms."""

from vsusp.backends.base import Backend, SortedRows
from vsusp.backends.exact import Exact
from vsusp.backends.kmeans import KMeans

BUILT_IN: list[type] = [Exact, KMeans]

__all__ = ["Backend", "Exact", "KMeans", "SortedRows"]
