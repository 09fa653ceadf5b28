"""The links to the host. Each puts its framing around the one `Bridge`, which speaks `polaris.isa.link`."""
