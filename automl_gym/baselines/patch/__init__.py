"""Other ways to drive PatchAugEnv: fixed policies, and the algorithms of other RL libraries."""
