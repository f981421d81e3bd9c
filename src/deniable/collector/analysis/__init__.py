"""From stored counts to results and exports."""
