"""What is fitted before training, from a little play that is not trained on: actions, observations and the critic."""
