"""Drafts an ordinary suite from recordings of an agent at work. Every guess is made here, and none in the kernel."""
