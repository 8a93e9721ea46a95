"""Typed rows to one row for each customer, with a ledger of what was left out."""
