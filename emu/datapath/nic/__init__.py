"""The RoCE NIC: queue pairs, pacing, acknowledgements and retransmission."""
