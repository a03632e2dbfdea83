"""Faults for `useq why` to find, made by ordinary programs in a guest."""
