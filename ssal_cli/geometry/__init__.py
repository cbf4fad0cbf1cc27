"""Distances, clusters, graphs and greedy searches. All-pairs quantities exist only a tile at a time."""
