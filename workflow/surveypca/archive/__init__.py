"""Create and verify replication archives."""
