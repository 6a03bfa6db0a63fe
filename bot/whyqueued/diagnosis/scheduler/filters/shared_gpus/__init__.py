"""Schedulers that hand out parts of a card: HAMi, Volcano's vGPU and KAI."""
