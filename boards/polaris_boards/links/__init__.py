"""The serial bridge, which speaks the protocol of `polaris.isa.link`."""
