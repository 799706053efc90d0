"""From an installation to placements and findings. Pure, and blind to how the installation was made."""
