"""From whatever the user names as data to a dataset."""
