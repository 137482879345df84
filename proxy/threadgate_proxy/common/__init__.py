"""What any layer with I/O may use: tasks, logs, metrics, and a fair share of the event loop."""
