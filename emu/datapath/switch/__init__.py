"""The sim engine's switch: buffer, queues, ECN marking, PFC and load balancing."""
