"""Survey designs: their specs, the published catalogue, their families and their instructions."""
