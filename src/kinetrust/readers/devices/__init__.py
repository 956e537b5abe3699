"""What devices and their apps write."""
