"""What several plugins share. It registers nothing."""
