"""How much input is read. Each limit is far above real files, and keeps a refusal quick."""

MAX_FILE_BYTES = 8 * 2**20
MAX_LISTING_BYTES = 256 * 2**20
MAX_DEPTH = 100
MAX_ALIASED_VALUES = 200_000
MAX_POOLS = 1_000
