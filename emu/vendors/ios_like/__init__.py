"""What the IOS-like languages share: Arista EOS, Cisco NX-OS and Dell OS10."""
