"""Notices what keeps a running bot from answering, and tells its owners."""
