"""Networks, action distributions, normalisers and the two learners."""
