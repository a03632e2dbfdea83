"""Made-up input with known answers: counters, saved runs, recordings and conversations."""
