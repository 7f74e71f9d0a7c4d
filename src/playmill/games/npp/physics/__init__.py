"""The simulator. It is exact to the last bit, so keep every formula in its order, divisions included."""
