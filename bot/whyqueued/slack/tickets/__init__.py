"""The Ticket and Preview buttons."""
