"""What an exported model answers, for each kind of task."""
