"""What `hipwright init` writes."""
