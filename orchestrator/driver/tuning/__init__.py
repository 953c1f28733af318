"""`tune`: building candidates, measuring them, and keeping the winners."""
