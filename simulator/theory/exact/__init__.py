"""Identical agents on two strategies, whose common log-odds form a Markov chain."""
