"""Cuts of low weight in an undirected graph."""

import numpy as np

from surveypca.stats.survey.sample import Vector


def find_small_cut(adjacency: np.ndarray, min_weight: int) -> Vector | None:
    """Return a mask of nodes whose cut weight is positive but below `min_weight`, or None.

    This is the minimum-cut search of Nagamochi and Ibaraki (1992). In a maximum adjacency ordering, no cut
    lighter than a node's adjacency to the visited nodes separates it from its predecessor. Such pairs are
    contracted until a contracted node has a small cut or no edge remains.
    """
    supernode_index = np.arange(len(adjacency))
    while adjacency.any():
        cut_weights = adjacency.sum(axis=1)
        if (small_cut_nodes := np.flatnonzero((cut_weights > 0) & (cut_weights < min_weight))).size:
            return supernode_index == small_cut_nodes[0]
        contraction, visited_adjacency, supernode_count = (
            np.empty(len(adjacency), int),
            np.zeros(len(adjacency)),
            0,
        )
        for _ in adjacency:
            node = visited_adjacency.argmax()
            supernode_count += int(visited_adjacency[node] < min_weight)
            contraction[node] = supernode_count - 1
            visited_adjacency += adjacency[node]
            visited_adjacency[node] = -np.inf
        membership = np.eye(supernode_count)[contraction]
        adjacency = membership.T @ adjacency @ membership
        np.fill_diagonal(adjacency, 0)
        supernode_index = contraction[supernode_index]
    return None
