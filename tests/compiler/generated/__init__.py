"""Random well-typed programs, and what they must print, worked out without useq."""
