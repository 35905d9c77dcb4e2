"""The paper's arithmetic benchmarks, and the networks that know about numbers."""
