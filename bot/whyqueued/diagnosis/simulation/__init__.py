"""The one what-if: what starts once all waiting work has had its turn."""
