"""Points and fronts as records, and the run folder that stores them."""
