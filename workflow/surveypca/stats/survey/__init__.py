"""Survey designs, replication variance estimation and design-based estimates."""
