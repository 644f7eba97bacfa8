"""The one `fit`, `scan` and `score`, under the command, the estimators and Dask.

A face builds a `FitRequest`, wraps its table in a `Runner`, and calls `fitting` or `scoring`.
"""
