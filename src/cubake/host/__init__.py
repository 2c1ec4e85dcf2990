"""What a build needs of this machine, and how to supply what is missing."""
