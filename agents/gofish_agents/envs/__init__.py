"""The Gymnasium environments: one learner against agents."""
