"""Federated training: the same clients and coordinator, simulated or over a network.

A `Transport` moves messages, an `Aggregator` adds the sites' vectors, and an `Algorithm` says what
those vectors are.
"""
