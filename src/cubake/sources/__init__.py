"""Resolves, locks and downloads inputs. No other part of a build uses the network."""
