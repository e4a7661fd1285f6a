"""Playing a policy on whole images, files and folders, and exporting it."""
