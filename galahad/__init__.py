"""Does a robot policy do what it is told? Change its instruction mid-episode and find out."""

__version__ = "0.1.0"
