"""The admission policy that adds what Flyte cannot know to a task pod: its table, its manifest and its effect."""
