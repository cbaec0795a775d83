"""What tests share, and the scripts that keep their records. A test imports no other test."""
