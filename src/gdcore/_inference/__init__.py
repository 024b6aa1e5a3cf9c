"""Standard errors, and the calls that fit in order to give them: `regress`, groups and windows."""
