"""Work with pools that already exist: `import` describes them, and `check --nodes` compares a stack with them."""
