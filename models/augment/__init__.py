"""Random changes to training images and sounds."""
