"""Reading a kubeconfig and logging in with it, by the rules of kubectl's client-go.

The `kubernetes` package is not used: it takes longer to import than a small cluster takes to read,
spends refresh tokens without saving them, and quotes the user entry in its errors.
"""
