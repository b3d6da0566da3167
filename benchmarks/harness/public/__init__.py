"""Download the labelled public sets, and convert them."""
