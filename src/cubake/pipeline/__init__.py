"""Calls the steps of each command in order. The steps themselves live in other packages."""
