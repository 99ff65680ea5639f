"""What is made of tracks for users."""
