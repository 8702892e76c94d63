import pickle

from pkcore.executors.fingerprint import fingerprint
from pkcore.model import graph


def deep_and_shared(last):
    node = graph.theta(0)
    for step in range(3000):
        node = node * node + step
    return node + last


def test_a_deep_graph_pickles_to_the_same_nodes_even_after_they_are_gone():
    stored = pickle.dumps([deep_and_shared(1), graph.ZERO])
    root, zero = pickle.loads(stored)
    same = root is deep_and_shared(1)  # pytest would print the graph as a tree
    assert same
    assert zero is graph.ZERO


def test_a_deep_graph_has_a_fingerprint():
    first, again, other = (fingerprint(deep_and_shared(last)) for last in (1, 1, 2))
    assert first == again != other
