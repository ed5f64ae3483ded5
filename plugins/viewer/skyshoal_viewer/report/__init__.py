"""`skyshoal report`: one pass of statistics over a run, then figures, then the page."""
