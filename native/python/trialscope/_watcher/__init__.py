"""What `trialscope.watch` does in any framework: it finds the steps, looks for faults, and writes the trial.

An adapter observes its framework and tells a `Watcher`, which asks the adapter's `Meter` for what it lacks.
Nothing here imports a framework, or smdebug's API.
"""
