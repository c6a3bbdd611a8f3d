"""The RoCE endpoint. No I/O: time comes from the event queue, and packets leave through an Outlet."""
