"""The steps of data analysis that are neither maps nor folds, on whole arrays.

Each cuts its work into tasks by the extents alone, so no result depends on the number of threads.
"""
