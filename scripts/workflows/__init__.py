"""The steps of the workflows in .github/workflows, kept here so that they can be tested."""
