"""Mini-batch K-Means over any numeric array, in memory or partitioned."""
