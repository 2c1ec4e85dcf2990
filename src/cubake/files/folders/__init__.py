"""Takes a user's folder, less its credentials, its ignored files and cubake's own output."""
