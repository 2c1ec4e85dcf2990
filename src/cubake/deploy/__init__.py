"""Sends an image or a bundle to boards over SSH. The board's end is `onboard/deploy/`."""
