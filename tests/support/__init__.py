"""What tests and benchmarks measure with. Nothing here imports Kitbake."""
