"""What no recipe may learn from, if its result is to be measured."""

TESTED_LANGUAGES = ("en_", "cmn_", "yue_", "am_", "om_", "so_")  # those of the benchmarks, and their kin
