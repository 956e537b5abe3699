"""The FedTM study."""
