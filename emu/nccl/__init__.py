"""`emu nccl`: runs a collective operation at a range of sizes, and prints the results as NVIDIA's nccl-tests does."""
