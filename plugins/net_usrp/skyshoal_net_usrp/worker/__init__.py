"""The radios themselves, as a program for whichever Python has GNU Radio.

That Python has neither Skyshoal nor its dependencies, and may be older. So this package imports
only itself, the standard library, numpy and GNU Radio. Times are float seconds.
"""
