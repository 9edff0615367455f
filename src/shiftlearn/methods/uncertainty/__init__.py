"""Methods whose confidence falls away from the training images."""
