"""Speed, memory and quality measurements. `python -m benchmarks` runs the timings; docs/results/ has the figures."""
